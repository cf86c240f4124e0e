#include "runs/saved_state.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/safetensors.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/empty.h>

namespace burnish {
namespace {

// Branch-free, so that it vectorises: x * 0 is NaN exactly when x is not finite.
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
        if (!tensor.is_floating_point())
            continue;
        const at::Tensor onHost = tensor.detach().cpu().contiguous();
        if (!areFinite({onHost.const_data_ptr<float>(), static_cast<size_t>(onHost.numel())}))
            throw divergence(concat("`", name, "` is not finite at step ", step));
    }
}

void writeAndVerify(const fs::path& folder, Manifest& manifest, const StoredState& state) {
    const auto store = [&](const char* name, const LazyTensors& tensors, const Metadata& metadata) {
        std::string checksum = streamSafetensors(folder / name, tensors, metadata);
        manifest.files[name] = {stampOf(folder / name).bytes, std::move(checksum)};
    };
    createFolder(folder);
    store(weightsName, state.weights, {});
    store(optimizerName, state.optimizer, {});
    if (!state.averages.empty()) {
        Metadata updates;
        for (const auto& [name, count] : state.averageUpdates)
            updates[name] = toText(count);
        store(emaFileName, state.averages, updates);
    }
    writeManifest(folder, manifest);
    try {
        verifyChecksums(folder, readManifest(folder));
    } catch (const Error& error) {
        throw failure("The checkpoint did not read back as it was written. " + error.problem(),
                      "Choose another drive.");
    }
}

} // namespace

uint64_t SavedState::bytes() const {
    uint64_t total = 0;
    for (const NamedTensors* tensors : {&weights, &optimizer, &averages})
        for (const auto& [name, tensor] : *tensors)
            total += tensor.nbytes();
    return total;
}

SavedState SavedState::copyToHost(at::Tensor& block) const {
    if (!block.defined() || block.nbytes() != bytes())
        block = at::empty({static_cast<int64_t>(bytes() / sizeof(float))}, at::kFloat);
    const at::NoGradGuard noGrad;
    SavedState copy = *this;
    int64_t used = 0;
    for (NamedTensors* tensors : {&copy.weights, &copy.optimizer, &copy.averages}) {
        for (auto& [name, tensor] : *tensors) {
            const auto floats = static_cast<int64_t>(tensor.nbytes() / sizeof(float)); // 8-bit sizes divide by 4.
            tensor = block.narrow(0, used, floats).view(tensor.scalar_type()).view(tensor.sizes()).copy_(tensor);
            used += floats;
        }
    }
    return copy;
}

Manifest writeCheckpoint(const fs::path& folder, Manifest manifest, const SavedState& state) {
    if (state.weights.empty())
        throw std::logic_error("a checkpoint would be empty");
    for (const NamedTensors* tensors : {&state.weights, &state.optimizer, &state.averages})
        requireFinite(*tensors, manifest.step);
    return writeCheckpoint(folder, std::move(manifest),
                           StoredState{uncopied(state.weights), uncopied(state.optimizer), uncopied(state.averages),
                                       state.averageUpdates});
}

Manifest writeCheckpoint(const fs::path& folder, Manifest manifest, const StoredState& state) {
    try {
        writeAndVerify(partialOf(folder), manifest, state);
        renamePath(partialOf(folder), folder);
    } catch (...) {
        removeQuietly(partialOf(folder));
        throw;
    }
    return manifest;
}

WeightDelta weightDeltaOf(const Checkpoint& checkpoint, WeightsKind kind) {
    if (kind == WeightsKind::Ema && !checkpoint.manifest.files.contains(emaFileName))
        throw badInput(concat(checkpoint.folder, " has no EMA weights."),
                       "Use its live weights, or train with `ema` above 0.");
    const SafetensorsFile file(checkpoint.folder / (kind == WeightsKind::Live ? weightsName : emaFileName));
    WeightDelta delta{file.path(), file.lazy()};
    for (const auto& [layer, adapter] : checkpoint.manifest.adapters) {
        if (!isCompleteAdapter(delta.shapesOf(layer)) || delta.rankOf(layer) != adapter.rank ||
            delta.methodOf(layer) != adapter.method)
            throw badInput(concat(file.path(), " lacks the rank-", adapter.rank, " adapter of `", layer, "`."),
                           "Use an earlier checkpoint, or restore this one from a copy.");
        delta.alphas[layer] = adapter.alpha;
    }
    return delta;
}

LazyTensors optimizerStateOf(const Checkpoint& checkpoint) {
    return SafetensorsFile(checkpoint.folder / optimizerName).lazy();
}

SavedState readAverages(const Checkpoint& checkpoint) {
    SavedState state;
    if (checkpoint.manifest.files.contains(emaFileName)) {
        const SafetensorsFile file(checkpoint.folder / emaFileName);
        state.averages = file.readAll();
        for (const auto& [name, tensor] : state.averages)
            state.averageUpdates[name] = std::stoll(file.metadata().at(name));
    }
    return state;
}

} // namespace burnish
