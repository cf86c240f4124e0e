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
                std::holds_alternative<notices::TensorsUnused>(notice.value()))
                warnings.push_back(notice);
        });
    } catch (const Error& error) {
        if (error.isAbout("model.base"))
            throw frozenAdapterError("The frozen adapter " + error.problem(), getAnother);
        throw error.about({"model.adapters"});
    }
    if (delta.alphas.empty() || !delta.isAdaptersOnly())
        throw frozenAdapterError(concat(path, " cannot be a frozen adapter, since it holds ",
                                        delta.isAdaptersOnly() ? "only embeddings." : "a model's own weights."),
                                 getAnother);
    if (const auto embeddings = std::ranges::count_if(delta.tensors | std::views::keys, isEmbeddingTensor))
        warnings.emplace_back(notices::TensorsUnused{
            path, embeddings, *std::ranges::find_if(delta.tensors | std::views::keys, isEmbeddingTensor)});
    return delta;
}

// In fp32 on the host. Its values are added to the hash.
Adapter readHashed(const WeightDelta& delta, const std::string& layer, Hasher& hasher) {
    const Adapter adapter = delta.readAdapter(layer);
    hasher.add(concat(layer, " ", adapter.alpha));
    for (const auto& [suffix, part] : adapter.parts) {
        if (!std::isfinite(part.sum().item<double>()))
            throw frozenAdapterError(concat(delta.source, ": `", layer, suffix, "` holds values that are not finite."),
                                     "Download it again");
        hasher.add(suffix).add(bytesOf(part));
    }
    return adapter;
}

Adapter adapterOfShapes(const WeightDelta& delta, const std::string& layer) {
    Adapter adapter{.alpha = delta.alphas.at(layer)};
    for (const auto& [suffix, shape] : delta.shapesOf(layer))
        adapter.parts[suffix] = at::empty(shape, at::kMeta);
    return adapter;
}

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
        Hasher hasher;
        for (const auto& [name, alpha] : delta.alphas) {
            Adapter adapter = device.is_meta() ? adapterOfShapes(delta, name) : readHashed(delta, name, hasher);
            adapter.strength = settings.strength;
            const at::ScalarType type = adapter.method() == methods::lora() ? typeOf(precision) : at::kFloat;
            for (auto& [suffix, part] : adapter.parts)
                part = part.to(type).to(device);
            layers.at(name)->frozenAdapters.push_back({std::move(adapter), settings.during, position});
        }
        for (const std::string fingerprint = hasher.hex(); const auto& [name, alpha] : delta.alphas)
            layers.at(name)->frozenAdapters.back().fingerprint = fingerprint;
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
