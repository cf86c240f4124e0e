#include "runs/saved_state.h"

#include "core/error.h"

#include "core/text.h"
#include "formats/safetensors.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/empty.h>

namespace burnish {
namespace {

// In lanes with no early exit, which the compiler turns into vector instructions. Times zero, only a value that is
// not finite gives anything but zero.
bool areFinite(std::span<const float> values) {
    std::array<float, 16> lanes{};
    for (; values.size() >= lanes.size(); values = values.subspan(lanes.size()))
        for (size_t lane = 0; lane < lanes.size(); ++lane)
            lanes[lane] += values[lane] * 0;
    const auto isFinite = [](float value) { return std::isfinite(value); };
    return std::ranges::all_of(lanes, isFinite) && std::ranges::all_of(values, isFinite);
}

void requireFinite(const NamedTensors& tensors, int64_t step) {
    for (const auto& [name, tensor] : tensors) {
        const at::Tensor onHost = tensor.detach().cpu().contiguous();
        if (!areFinite({onHost.const_data_ptr<float>(), static_cast<size_t>(onHost.numel())}))
            throw divergence(concat("`", name, "` is not finite at step ", step));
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

SavedState SavedState::copyToHost(at::Tensor& block) const {
    if (!block.defined() || block.nbytes() != bytes())
        block = at::empty({static_cast<int64_t>(bytes() / sizeof(float))}, at::kFloat);
    const at::NoGradGuard noGradients;
    SavedState copy = *this;
    int64_t used = 0;
    for (NamedTensors* tensors : {&copy.weights, &copy.optimizer, &copy.averages}) {
        for (auto& [name, tensor] : *tensors) {
            tensor = block.as_strided(tensor.sizes(), tensor.strides(), used).copy_(tensor); // All are contiguous.
            used += tensor.numel();
        }
    }
    return copy;
}

Manifest writeCheckpoint(const fs::path& folder, Manifest manifest, const SavedState& state) {
    if (state.weights.empty())
        throw std::logic_error("a checkpoint would be empty");
    for (const NamedTensors* tensors : {&state.weights, &state.optimizer, &state.averages})
        requireFinite(*tensors, manifest.step);

    try {
        build(partialOf(folder), manifest, state);
        renamePath(partialOf(folder), folder);
    } catch (...) {
        removeQuietly(partialOf(folder));
        throw;
    }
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
