#pragma once

#include "compute/device.h"
#include "formats/json_file.h"
#include "formats/safetensors.h"
#include "models/family.h"
#include "support/support.h"

#include <ATen/ATen.h>
#include <set>
#include <span>

// What diffusers, transformers and PEFT computed, as recorded by tests/reference. Runs on a GPU when there is one.
namespace burnish::testing {

class Golden {
public:
    // A row for each model that has this file. BURNISH_GOLDEN names another folder of recordings.
    static void addRows(const char* file) {
        QTest::addColumn<QString>("folder");
        const fs::path root = qEnvironmentVariable("BURNISH_GOLDEN", toQString(testsFolder() / "golden")).toStdString();
        for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(root), {}))
            if (isFile(folder / file))
                QTest::newRow(folder.filename().c_str()) << toQString(folder);
    }

    // Of the current row.
    explicit Golden(const char* file) {
        QFETCH(const QString, folder);
        m_folder = folder.toStdString();
        m_tensors = SafetensorsFile(m_folder / file).readAll();
    }

    nlohmann::json input(const char* key) const { return readJsonObject(m_folder / "inputs.json").at(key); }
    const fs::path& folder() const { return m_folder; }
    at::Tensor operator[](const std::string& name) const { return m_tensors.at(name); }
    at::Tensor onDevice(const std::string& name) const { return m_tensors.at(name).to(m_device); }
    fs::path modelFolder() const {
        if (isFolder(m_folder / "model"))
            return m_folder / "model";
        return m_folder.filename() == starterModel ? resourcesFolder() / starterModel : miniSd();
    }

    NamedTensors withPrefix(const std::string& prefix) const {
        NamedTensors found;
        for (const auto& [name, tensor] : m_tensors)
            if (name.starts_with(prefix))
                found[name.substr(prefix.size())] = tensor;
        return found;
    }

    std::unique_ptr<Family> load(std::span<const Role> roles, int64_t clipSkip = 1) const {
        auto model = openModel({.base = modelFolder(), .clipSkip = clipSkip, .exclamationPads = true}, m_device);
        for (const Role role : roles)
            model->load(role);
        return model;
    }

private:
    fs::path m_folder;
    NamedTensors m_tensors;
    at::Device m_device = chooseDevice("").device;
};

// ‖ours − theirs‖ / (‖theirs‖ + floor), or infinity when the shapes differ or a value is not a number.
inline double relativeError(const at::Tensor& ours, const at::Tensor& theirs, double floor = 0) {
    if (!ours.defined() || ours.sizes() != theirs.sizes())
        return INFINITY;
    const double error = (ours.cpu() - theirs).norm().item<double>() / (theirs.norm().item<double>() + floor);
    return std::isnan(error) ? INFINITY : error;
}

// Prints how much of the tolerance was used.
inline bool isWithin(double error, double tolerance, const std::string& what) {
    qInfo("%s: error %.1e, %.0f%% of the tolerance", what.c_str(), error, 100 * error / tolerance);
    return error <= tolerance;
}

// Tensor by tensor. Some gradients are zero but for rounding, so each is measured against at least a hundredth of the
// average tensor's size.
inline bool allWithin(const NamedTensors& ours, const NamedTensors& theirs, double tolerance) {
    double meanNorm = 0;
    for (const auto& [name, tensor] : theirs)
        meanNorm += tensor.norm().item<double>() / static_cast<double>(theirs.size());
    std::pair<double, std::string> worst;
    for (const auto& [name, tensor] : theirs)
        worst = std::max(worst, {relativeError(ours.at(name), tensor, meanNorm / 100), name});
    return ours.size() == theirs.size() &&
           isWithin(worst.first, tolerance, concat("the worst of ", theirs.size(), ", ", worst.second));
}

// With alpha, if it has that.
inline at::Tensor levelsOf(const Image& image) {
    return at::tensor(image.rgba.empty() ? image.rgb : image.rgba, at::kByte);
}

inline double psnr(const at::Tensor& a, const at::Tensor& b) {
    return 10 * std::log10(255.0 * 255 / (a.to(at::kDouble) - b.to(at::kDouble)).square().mean().item<double>());
}

} // namespace burnish::testing
