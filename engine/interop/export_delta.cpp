#include "interop/export_delta.h"

#include "core/text.h"
#include "formats/torch_file.h"
#include "interop/export_hints.h"
#include "interop/merge.h"
#include "models/files/adapter_files.h"
#include "models/files/embedding_files.h"
#include "models/files/fused_adapters.h"
#include "runs/saved_state.h"

#include <ranges>

namespace burnish {
namespace {

// A1111 divides by the norms of columns whatever the axis, and ComfyUI by those of the base's rows.
void replaceOutputDoras(WeightDelta& delta, const Family& model, std::vector<Notice>& hints,
                        const StageProgress& onProgress) {
    const WeightDelta doras = delta.extractAdapters(
        [&](const std::string& layer) { return axisOf(delta.shapesOf(layer)) == DoraAxis::Outputs; });
    if (doras.alphas.empty())
        return;
    MergeResult loras = mergeDeltas({{doras}}, {}, model, onProgress);
    hints.emplace_back(notices::DoraExportedAsLora{loras.totalRetained().share()});
    delta.tensors.merge(loras.delta.tensors);
    delta.alphas.merge(loras.delta.alphas);
}

// A1111 skips the adapters of an OpenCLIP attention unless all four of its projections have one.
void completeAttentions(WeightDelta& delta, const Family& model) {
    const auto needsWhole = [&](const std::string& layer) {
        return model.pipeline().spec(componentOf(layer)).adapterNames.needsWholeAttention;
    };
    const LayerTable layers = model.metaLayers();
    for (const auto& [adapted, alpha] : std::map(delta.alphas)) {
        const std::string attention = layerOf(adapted);
        if (!needsWhole(adapted) || !attention.ends_with(".self_attn"))
            continue;
        for (const char* projection : {".q_proj", ".k_proj", ".v_proj", ".out_proj"}) {
            const std::string layer = attention + projection;
            if (!delta.alphas.emplace(layer, alpha).second)
                continue;
            for (const auto& [suffix, shape] : methods::lora()->shapes({.rank = delta.rankOf(adapted)},
                                                                       layers.at(layer)->weight.tensor.sizes().vec()))
                delta.tensors[layer + suffix] = LazyTensor::zeros(shape, at::kFloat);
        }
    }
}

} // namespace

void prepareDelta(ExportFormat format, WeightDelta& delta, const Family& model, std::vector<Notice>& hints,
                  const StageProgress& onProgress) {
    if (format == ExportFormat::Comfy) {
        replaceOutputDoras(delta, model, hints, onProgress);
        completeAttentions(delta, model);
    }
    std::ranges::copy(hintsFor(format, model, delta, false), std::back_inserter(hints));
}

bool mayBeRounded(const std::string& tensor) {
    return !tensor.ends_with(magnitudeSuffix);
}

void writeEmbeddingsBeside(const ExportTarget& target, const WeightDelta& delta, const Metadata& metadata,
                           const Notify& notify) {
    for (const auto& [token, embedding] : embeddingsByToken(delta.tensors)) {
        const ExportTarget beside = target.forEmbedding(token);
        beside.fill([&, &tensors = embedding](const fs::path& path) { writeEmbeddingFile(path, tensors, metadata); });
        notify(notices::EmbeddingWritten{token, beside.path});
    }
}

void writeDelta(const ExportTarget& target, ExportFormat format, const WeightDelta& delta, const Family& model,
                const Provenance& provenance, const Notify& notify) {
    if (format == ExportFormat::Torch) {
        target.fill([&](const fs::path& path) { writeTorchFile(path, withAlphas(delta)); });
        return;
    }
    WeightDelta adapters = delta;
    std::erase_if(adapters.tensors, [](const auto& each) { return !isAdapterTensor(each.first); });
    const bool hasOnlyEmbeddings = delta.alphas.empty() && delta.differences.empty();
    const Metadata embeddingMetadata = describeExport(provenance, model, nullptr);
    const std::map<std::string, LazyTensors> embeddings = embeddingsByToken(delta.tensors);
    const auto withEmbeddingList = [&](Metadata metadata) {
        if (!embeddings.empty())
            metadata[embeddingsKey] = join(embeddings | std::views::keys, ",");
        return metadata;
    };
    if (hasOnlyEmbeddings && !target.asFolder) {
        target.fill(
            [&](const fs::path& path) {
                writeEmbeddingFile(path, embeddings.begin()->second, withEmbeddingList(embeddingMetadata));
            },
            [&] {
                if (embeddings.size() > 1)
                    writeEmbeddingsBeside(target, delta, embeddingMetadata, notify);
                else
                    notify(notices::EmbeddingWritten{embeddings.begin()->first, target.path});
            });
        return;
    }
    const auto write = [&](const fs::path& path) {
        if (target.asFolder)
            writeLearnedEmbeds(path, delta.tensors, embeddingMetadata);
        if (hasOnlyEmbeddings)
            return;
        const Metadata metadata = describeExport(provenance, model, &adapters);
        if (format == ExportFormat::Diffusers)
            writeDiffusersLora(path, adapters, model, metadata);
        else if (format == ExportFormat::Peft)
            writePeftAdapters(path, adapters, model, metadata);
        else
            writeKohyaLora(path, adapters, model, withEmbeddingList(metadata));
    };
    target.fill(write, [&] {
        if (!target.asFolder)
            writeEmbeddingsBeside(target, delta, embeddingMetadata, notify);
    });
}

void exportAdapters(const ExportTarget& target, WeightDelta delta, const Family& model, Provenance provenance,
                    const Notify& notify) {
    prepareDelta(ExportFormat::Comfy, delta, model, provenance.hints, [](const std::string&, int64_t, int64_t) {});
    for (auto& [name, tensor] : delta.tensors)
        if (mayBeRounded(name))
            tensor = tensor.as(at::kHalf);
    for (auto& [name, difference] : delta.differences)
        difference = difference.as(at::kHalf);
    writeDelta(target, ExportFormat::Comfy, delta, model, provenance, notify);
    std::ranges::for_each(provenance.hints, notify);
}

uint64_t exportBytes(const std::vector<MatchedGroup>& groups, const Pipeline& base) {
    constexpr uint64_t headerBytesPerTensor = 210; // Includes half of an alpha's entry.
    std::vector<MatchedGroup> exported = groups;
    for (MatchedGroup& group : exported)
        if (Group& settings = group.settings;
            settings.method == methods::dora() && settings.doraAxis == DoraAxis::Outputs)
            settings = {.rank = settings.rank + approximationRank};
    const Shapes shapes = shapesOf(exported);
    if (!hasOnlyAddedTensors(shapes))
        return 0;
    const bool fuses = std::ranges::none_of(exported, [](const MatchedGroup& group) {
        return group.settings.isAdapter() && group.settings.method != methods::lora();
    });
    const int64_t zeros = fuses ? countFusingZeros(shapes, base) : 0;
    return 2 * (countValues(shapes) + zeros) + headerBytesPerTensor * shapes.size();
}

void autoExport(const RunFolder& run, const Checkpoint& checkpoint, const Family& model, const Notify& notify) {
    const Manifest& manifest = checkpoint.manifest;
    try {
        const WeightDelta delta = weightDeltaOf(checkpoint);
        const bool hasNewHints = entriesOf(run.exportsFolder()).empty() || delta.hasDoraAlong(DoraAxis::Outputs);
        exportAdapters({.path = run.exportOf(manifest.step), .overwrites = true}, delta, model,
                       Provenance::of(run.name(), manifest), [&](const Notice& hint) {
                           if (hasNewHints)
                               notify(notices::AutoExportHint{std::make_shared<Notice>(hint)});
                       });
    } catch (const std::exception& error) {
        notify(notices::TaskFailed{notices::Task::AutoExport, failure(error.what(), ""), manifest.step});
    }
}

} // namespace burnish
