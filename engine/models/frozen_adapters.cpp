#include "models/frozen_adapters.h"

#include "compute/precision.h"
#include "core/client_files.h"
#include "core/hash.h"
#include "core/hub_cache.h"
#include "core/text.h"
#include "models/files/delta_reader.h"
#include "models/files/weights_source.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

Error frozenAdapterError(std::string problem, const std::string& action) {
    return badInput(std::move(problem), action + ", or take it out of `model.adapters`.").about({"model.adapters"});
}

bool awaitsDownload(const FrozenAdapterSettings& settings) {
    return isHubFileId(settings.path) && !cachedModel(settings.path);
}

fs::path locateAdapter(const std::string& source) {
    if (source.empty())
        throw frozenAdapterError("A frozen adapter has no `path`.", "Give it a file or a hub id");
    if (isHubId(source) && !isHubFileId(source))
        throw frozenAdapterError(concat("There is no frozen adapter at ", source, "."),
                                 concat("If that is a hub id, add its file, as in ", source, "/NAME.safetensors"));
    const fs::path path = cachedModel(source).value_or(toHostPath(source));
    if (!isFile(path) && !isFolder(path))
        throw frozenAdapterError(concat("There is no frozen adapter at ", source, "."),
                                 concat("Get ", path.filename(), " and put it there"));
    return path;
}

WeightDelta readFrozenDelta(const FrozenAdapterSettings& settings, const Family& model, std::vector<Notice>& warnings) {
    const fs::path path = locateAdapter(settings.path);
    const std::string getAnother =
        concat("Get a LoRA that was made for this ", model.pipeline().family->title, " model");
    WeightDelta delta;
    try {
        delta = readDelta(openWeights(path), WeightsKind::Live, &model, [&](const Notice& notice) {
            if (std::holds_alternative<notices::AdapterAllZeros>(notice.value()) ||
                std::holds_alternative<notices::AdapterShallower>(notice.value()) ||
                std::holds_alternative<notices::AdaptersMadeWhole>(notice.value()) ||
                std::holds_alternative<notices::TensorsUnused>(notice.value()))
                warnings.push_back(notice);
        });
    } catch (const Error& error) {
        if (error.isAbout("model.base"))
            throw frozenAdapterError("The frozen adapter " + error.problem(), getAnother);
        throw error.about({"model.adapters"});
    }
    if ((delta.alphas.empty() && delta.differences.empty()) || !delta.fitsLoraFile())
        throw frozenAdapterError(concat(path, " cannot be a frozen adapter, since it holds ",
                                        delta.isAdaptersOnly() ? "only embeddings." : "a model's own weights."),
                                 getAnother);
    const LayerTable layers = model.metaLayers();
    std::vector<std::string> unused;
    for (const auto& [name, tensor] : delta.tensors)
        if (layers.at(layerOf(name))->kind == LayerKind::Embedding && delta.differences.erase(name) > 0)
            warnings.emplace_back(notices::EmbeddingTableUnchanged{path, name});
        else if (isEmbeddingTensor(name))
            unused.push_back(name);
    if (!unused.empty())
        warnings.emplace_back(notices::TensorsUnused{path, std::ssize(unused), unused.front()});
    return delta;
}

// Reads one file's tensors in fp32 on the host, and hashes them. For the device at::kMeta it gives only their shapes.
class FrozenReader {
public:
    FrozenReader(const WeightDelta& delta, at::Device device, Precision precision)
        : m_delta(&delta), m_device(device), m_precision(precision) {}

    std::string fingerprint() const { return m_hasher.hex(); }

    FrozenAdapter adapterOf(const std::string& layer) {
        Adapter adapter{.alpha = m_delta->alphas.at(layer)};
        if (!m_device.is_meta())
            m_hasher.add(concat(layer, " ", adapter.alpha));
        const at::ScalarType type = m_delta->methodOf(layer) == methods::lora() ? typeOf(m_precision) : at::kFloat;
        for (const auto& [suffix, part] : m_delta->partsOf(layer))
            adapter.parts[suffix] = read(layer, suffix, part).to(type).to(m_device);
        return {adapter};
    }

    FrozenAdapter differenceOf(const std::string& name) {
        FrozenAdapter frozen;
        (name.ends_with(".bias") ? frozen.biasDifference : frozen.weightDifference) =
            read("", name, m_delta->differences.at(name)).to(m_device);
        return frozen;
    }

private:
    at::Tensor read(const std::string& layer, const std::string& suffix, const LazyTensor& stored) {
        if (m_device.is_meta())
            return at::empty(stored.shape, at::kMeta);
        const at::Tensor values = stored.read().to(at::kFloat);
        if (!std::isfinite(values.sum().item<double>()))
            throw frozenAdapterError(
                concat(m_delta->source, ": `", layer, suffix, "` holds values that are not finite."),
                "Download it again");
        m_hasher.add(suffix).add(bytesOf(values));
        return values;
    }

    const WeightDelta* m_delta;
    at::Device m_device;
    Precision m_precision;
    Hasher m_hasher;
};

} // namespace

void checkFrozenAdapters(const Family& model, const std::vector<FrozenAdapterSettings>& adapters) {
    std::vector<Notice> ignored;
    for (const FrozenAdapterSettings& settings : adapters)
        if (!awaitsDownload(settings))
            readFrozenDelta(settings, model, ignored);
}

std::vector<Notice> attachFrozenAdapters(const Family& model, const std::vector<FrozenAdapterSettings>& adapters,
                                         AdapterUse use, Precision precision) {
    const LayerTable layers = model.trainableLayers();
    for (const auto& [name, layer] : layers)
        layer->frozenAdapters.clear();

    const at::Device device = model.device();
    std::vector<Notice> warnings;
    for (size_t position = 0; position < adapters.size(); ++position) {
        const FrozenAdapterSettings& settings = adapters[position];
        if (!settings.actsDuring(use) || (device.is_meta() && awaitsDownload(settings)))
            continue;
        const WeightDelta delta = readFrozenDelta(settings, model, warnings);
        FrozenReader reader(delta, device, precision);
        std::vector<std::pair<std::string, FrozenAdapter>> byLayer;
        byLayer.reserve(delta.alphas.size() + delta.differences.size());
        for (const auto& [layer, alpha] : delta.alphas)
            byLayer.emplace_back(layer, reader.adapterOf(layer));
        for (const auto& [name, difference] : delta.differences)
            byLayer.emplace_back(layerOf(name), reader.differenceOf(name));
        for (const std::string fingerprint = reader.fingerprint(); auto& [layer, frozen] : byLayer) {
            frozen.adapter.strength = settings.strength;
            frozen.during = settings.during;
            frozen.position = position;
            frozen.fingerprint = fingerprint;
            layers.at(layer)->frozenAdapters.push_back(std::move(frozen));
        }
    }
    return warnings;
}

bool previewsChangeTextEncoder(const Family& model) {
    return std::ranges::any_of(model.layersOf(Role::TextEncoder), [](const auto& entry) {
        return std::ranges::any_of(entry.second->frozenAdapters,
                                   [](const FrozenAdapter& frozen) { return frozen.during != AdapterUse::Both; });
    });
}

} // namespace burnish
