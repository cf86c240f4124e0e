#include "runs/saved_state.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/safetensors.h"

#include <ATen/core/grad_mode.h>

namespace burnish {
namespace {

void requireFinite(const NamedTensors& tensors, int64_t step) {
    for (const auto& [name, tensor] : tensors) {
        const at::Tensor onHost = tensor.detach().cpu().contiguous();
        const std::span values(onHost.const_data_ptr<float>(), onHost.numel());
        if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
            throw divergence(concat("`", name, "` at step ", step));
    }
}

void build(const fs::path& folder, Manifest& manifest, const SavedState& state) {
    const auto store = [&](const char* name, const NamedTensors& tensors, const Metadata& metadata) {
        std::string checksum = writeSafetensors(folder / name, tensors, metadata);
        manifest.files[name] = {stampOf(folder / name).bytes, std::move(checksum)};
    };
    createFolder(folder);
    store(weightsName, state.weights, {});
    store(optimizerName, state.optimizer, {});
    if (!state.averages.empty()) {
        Metadata updates;
        for (const auto& [name, count] : state.averageUpdates)
            updates[name] = toText(count);
        store(averagesName, state.averages, updates);
    }
    writeManifest(folder, manifest);
    try {
        verifyChecksums(folder, readManifest(folder));
    } catch (const Error& error) {
        throw failure("The drive did not give back what was written. " + error.problem(), "Choose another drive.");
    }
}

NamedTensors readTo(at::Device device, const SafetensorsFile& file) {
    NamedTensors tensors;
    for (const auto& [name, entry] : file.entries())
        tensors[name] = file.read(name).to(device);
    return tensors;
}

} // namespace

uint64_t SavedState::bytes() const {
    return sizeof(float) * (countValues(weights) + countValues(optimizer) + countValues(averages));
}

SavedState SavedState::copyToHost() const {
    SavedState copy = *this;
    for (NamedTensors* tensors : {&copy.weights, &copy.optimizer, &copy.averages})
        for (auto& [name, tensor] : *tensors)
            tensor = tensor.detach().to(at::kCPU, at::kFloat, /*non_blocking=*/false, /*copy=*/true);
    return copy;
}

Manifest writeCheckpoint(const fs::path& folder, Manifest manifest, const SavedState& state) {
    if (state.weights.empty())
        throw std::logic_error("a checkpoint would be empty");
    for (const NamedTensors* tensors : {&state.weights, &state.optimizer})
        requireFinite(*tensors, manifest.step);

    if (isFolder(folder)) { // An earlier try got as far as the rename.
        manifest = readManifest(folder);
        syncFolder(folder.parent_path());
    } else {
        try {
            build(partialOf(folder), manifest, state);
            renameDurably(partialOf(folder), folder);
        } catch (...) {
            removeQuietly(partialOf(folder));
            throw;
        }
    }
    syncFolder(folder.parent_path().parent_path()); // The first save also makes checkpoints/.
    return manifest;
}

NamedTensors applyCheckpoint(const Checkpoint& checkpoint, const LayerTable& layers, WeightsKind kind) {
    if (kind == WeightsKind::Averaged && !checkpoint.manifest.files.contains(averagesName))
        throw badInput(concat(checkpoint.folder, " holds no moving average."),
                       "Use its live weights, or train with `ema` above 0.");
    const SafetensorsFile file(checkpoint.folder / (kind == WeightsKind::Live ? weightsName : averagesName));
    const auto foreign = [&](const std::string& cause) {
        return badInput(concat(file.path(), " does not fit this model: ", cause, "."),
                        "Use the model that the run was trained on.");
    };

    for (const auto& [name, adapter] : checkpoint.manifest.adapters) {
        if (!layers.contains(name) || !layers.at(name)->isAdaptable())
            throw foreign(concat("there is no layer `", name, "` to adapt"));
        const auto down = file.entries().find(name + downSuffix);
        if (down == file.entries().end() || down->second.shape.empty() || down->second.shape.front() != adapter.rank)
            throw foreign(concat("it lacks the rank-", adapter.rank, " adapter of `", name, "`"));
        layers.at(name)->adapt(adapter.rank, adapter.alpha, 0);
    }

    NamedTensors live;
    for (const auto& [name, layer] : layers) {
        live.merge(layer->ownTensors());
        live.merge(layer->adapterTensors());
    }
    const at::NoGradGuard noGradients;
    NamedTensors applied;
    for (const auto& [name, entry] : file.entries()) {
        if (!live.contains(name))
            throw foreign(concat("there is no tensor `", name, "`"));
        if (live[name].sizes() != entry.shape)
            throw foreign(concat("`", name, "` is ", formatShape(entry.shape), " here and ",
                                 formatShape(live[name].sizes()), " there"));
        applied[name] = live[name].copy_(file.read(name));
    }
    return applied;
}

SavedState readCompanions(const Checkpoint& checkpoint, at::Device device) {
    SavedState state{.optimizer = readTo(device, SafetensorsFile(checkpoint.folder / optimizerName))};
    if (checkpoint.manifest.files.contains(averagesName)) {
        const SafetensorsFile file(checkpoint.folder / averagesName);
        state.averages = readTo(device, file);
        for (const auto& [name, tensor] : state.averages)
            state.averageUpdates[name] = std::stoll(file.metadata().at(name));
    }
    return state;
}

} // namespace burnish
