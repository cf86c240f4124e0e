#include "runs/checkpoint.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/safetensors.h"
#include "runs/run_folder.h"

#include <ATen/core/grad_mode.h>
#include <ranges>

namespace burnish {
namespace {

Manifest::StoredFile store(const fs::path& path, const NamedTensors& tensors) {
    std::string checksum = writeSafetensors(path, tensors);
    return {fs::file_size(path), std::move(checksum)};
}

Checkpoint verified(const fs::path& folder) {
    Checkpoint checkpoint{folder, readManifest(folder)};
    verifyChecksums(folder, checkpoint.manifest);
    return checkpoint;
}

} // namespace

Checkpoint writeCheckpoint(const fs::path& folder, Manifest manifest, const NamedTensors& weights,
                           const NamedTensors& optimizer) {
    for (const auto& [name, tensor] : weights)
        if (!tensor.isfinite().all().item<bool>())
            throw divergence(concat("`", name, "` at step ", manifest.step));

    const fs::path partial = folder.parent_path() / concat(".", folder.filename(), ".partial");
    try {
        createFolder(partial);
        manifest.files[weightsName] = store(partial / weightsName, weights);
        manifest.files[optimizerName] = store(partial / optimizerName, optimizer);
        writeManifest(partial, manifest);
        renameDurably(partial, folder);
        syncFolder(folder.parent_path().parent_path()); // The first save also makes checkpoints/.
    } catch (...) {
        std::error_code ignored;
        fs::remove_all(partial, ignored);
        throw;
    }
    return {folder, std::move(manifest)};
}

Checkpoint openCheckpoint(const fs::path& runOrCheckpoint, const std::function<void(const std::string&)>& onSkipped) {
    const fs::path path = resolvePath(runOrCheckpoint);
    if (isFile(path / manifestName))
        return verified(path);
    const RunFolder run{path};
    if (!run.exists())
        throw badInput(concat(path, " is neither a run nor a checkpoint."),
                       "Give a folder that holds run.yaml or manifest.json.");

    const auto folders = run.checkpoints();
    for (const auto& [step, folder] : folders | std::views::reverse) {
        try {
            return verified(folder);
        } catch (const Error& error) {
            onSkipped(concat("Passing over step ", step, ": ", error.problem()));
        }
    }
    throw badInput(concat(path, " has no whole checkpoint."), "Wait for the run to save one, or choose another run.");
}

void applyCheckpoint(const Checkpoint& checkpoint, const LayerTable& layers) {
    const SafetensorsFile file(checkpoint.folder / weightsName);
    const auto misfit = [&](const std::string& cause) {
        return badInput(concat(file.path(), " does not fit this model: ", cause, "."),
                        "Use the model that the run was trained on.");
    };

    for (const auto& [name, adapter] : checkpoint.manifest.adapters) {
        if (!layers.contains(name) || !layers.at(name)->isAdaptable())
            throw misfit(concat("there is no layer `", name, "` to adapt"));
        const auto down = file.entries().find(name + ".lora_A.weight");
        if (down == file.entries().end() || down->second.shape.empty() || down->second.shape.front() != adapter.rank)
            throw misfit(concat("it lacks the rank-", adapter.rank, " adapter of `", name, "`"));
        layers.at(name)->adapt(adapter.rank, adapter.alpha, 0);
    }

    NamedTensors live;
    for (const auto& [name, layer] : layers) {
        live.merge(layer->ownTensors());
        live.merge(layer->adapterTensors());
    }
    const at::NoGradGuard noGradients;
    for (const auto& [name, entry] : file.entries()) {
        if (!live.contains(name))
            throw misfit(concat("there is no tensor `", name, "`"));
        if (live[name].sizes() != entry.shape)
            throw misfit(concat("`", name, "` is ", formatShape(entry.shape), " here and ",
                                formatShape(live[name].sizes()), " there"));
        live[name].copy_(file.read(name));
    }
}

} // namespace burnish
