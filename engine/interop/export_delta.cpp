#include "interop/export_delta.h"

#include "core/text.h"
#include "formats/torch_file.h"
#include "interop/export_comfy.h"
#include "interop/export_hints.h"
#include "interop/merge.h"
#include "models/files/adapter_files.h"
#include "models/files/embedding_files.h"
#include "models/files/fused_adapters.h"
#include "runs/saved_state.h"

#include <ranges>

namespace burnish {
namespace {

std::string describeWordFile(const std::string& token, const fs::path& file) {
    return concat("The embedding `", token, "` is in ", file,
                  ". Copy it to embeddings/NAME.safetensors. Prompts then call it `embedding:NAME` in ComfyUI, and "
                  "NAME in A1111.");
}

} // namespace

bool mayBeRounded(const std::string& tensor) {
    return !tensor.ends_with(magnitudeSuffix);
}

void writeWordsBeside(const ExportTarget& place, const WeightDelta& delta, const Metadata& metadata,
                      const Notify& notify) {
    for (const auto& [token, word] : wordsAmong(delta.tensors)) {
        const ExportTarget beside = place.forEmbedding(token);
        beside.fill([&, &tensors = word](const fs::path& path) { writeWordFile(path, tensors, metadata); });
        notify(describeWordFile(token, beside.path));
    }
}

void writeTuning(const ExportTarget& place, ExportFormat format, const WeightDelta& delta, const Family& model,
                 const Provenance& provenance, const Notify& notify) {
    if (format == ExportFormat::Torch) {
        place.fill([&](const fs::path& path) { writeTorchFile(path, withAlphas(delta)); });
        return;
    }
    WeightDelta adapters = delta;
    std::erase_if(adapters.tensors, [](const auto& each) { return isEmbeddingTensor(each.first); });
    const Metadata ofWords = describeExport(provenance, model, nullptr);
    const std::map<std::string, LazyTensors> words = wordsAmong(delta.tensors);
    const auto listingWords = [&](Metadata metadata) {
        if (!words.empty())
            metadata[wordsKey] = join(words | std::views::keys, ",");
        return metadata;
    };
    if (adapters.alphas.empty() && !place.asFolder) {
        place.fill([&](const fs::path& path) { writeWordFile(path, words.begin()->second, listingWords(ofWords)); },
                   [&] {
                       if (words.size() > 1)
                           writeWordsBeside(place, delta, ofWords, notify);
                       else
                           notify(describeWordFile(words.begin()->first, place.path));
                   });
        return;
    }
    const auto write = [&](const fs::path& path) {
        if (place.asFolder)
            writeLearnedEmbeds(path, delta.tensors, ofWords);
        if (adapters.alphas.empty())
            return;
        const Metadata metadata = describeExport(provenance, model, &adapters);
        if (format == ExportFormat::Diffusers)
            writeDiffusersLora(path, adapters, model, metadata);
        else if (format == ExportFormat::Peft)
            writePeftAdapters(path, adapters, model, metadata);
        else
            writeKohyaLora(path, adapters, model.pipeline(), listingWords(metadata));
    };
    place.fill(write, [&] {
        if (!place.asFolder)
            writeWordsBeside(place, delta, ofWords, notify);
    });
}

void exportAdapters(const ExportTarget& place, WeightDelta delta, const Family& model, Provenance provenance,
                    const Notify& notify) {
    const Notify addHint = [&](const std::string& hint) { provenance.hints.push_back(hint); };
    delta = forComfy(std::move(delta), model, addHint, [](const std::string&, int64_t, int64_t) {});
    std::ranges::for_each(hintsFor(ExportFormat::Comfy, model, delta, false), addHint);
    for (auto& [name, tensor] : delta.tensors)
        if (mayBeRounded(name))
            tensor = tensor.as(at::kHalf);
    writeTuning(place, ExportFormat::Comfy, delta, model, provenance, notify);
    std::ranges::for_each(provenance.hints, notify);
}

uint64_t exportBytes(const std::vector<MatchedGroup>& groups, const Pipeline& base) {
    constexpr uint64_t headerBytesPerTensor = 210; // With half of an alpha.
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

void leaveExport(const RunFolder& run, const Checkpoint& checkpoint, const Family& model, const Notify& notify) {
    const Manifest& manifest = checkpoint.manifest;
    try {
        const WeightDelta delta = tuningOf(checkpoint);
        const bool hasNews = entriesOf(run.exportsFolder()).empty() || delta.hasDoraAlong(DoraAxis::Outputs);
        exportAdapters({.path = run.exportOf(manifest.step), .overwrites = true}, delta, model,
                       {run.name(), manifest.draft().resolveStored(), manifest.step}, [&](const std::string& hint) {
                           if (hasNews)
                               notify("In exports/: " + hint);
                       });
    } catch (const std::exception& error) {
        notify(concat("Step ", manifest.step, " is saved, but has no file in exports/. ", error.what()));
    }
}

} // namespace burnish
