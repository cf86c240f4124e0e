#include "runs/export_tuning.h"

#include "core/text.h"
#include "formats/torch_file.h"
#include "models/files/adapter_files.h"
#include "models/files/fused_adapters.h"
#include "models/files/word_files.h"
#include "runs/export_comfy.h"
#include "runs/export_hints.h"
#include "runs/reworking.h"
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

void writeWordsBeside(const ExportPlace& place, const Tuning& tuning, const Metadata& metadata, const Notify& notify) {
    for (const auto& [token, word] : wordsAmong(tuning.tensors)) {
        const ExportPlace beside = place.forWord(token);
        beside.fill([&, &tensors = word](const fs::path& path) { writeWordFile(path, tensors, metadata); });
        notify(describeWordFile(token, beside.path));
    }
}

void writeTuning(const ExportPlace& place, ExportFormat format, const Tuning& tuning, const Family& model,
                 const Provenance& provenance, const Notify& notify) {
    if (format == ExportFormat::Torch) {
        place.fill([&](const fs::path& path) { writeTorchFile(path, withAlphas(tuning)); });
        return;
    }
    Tuning adapters = tuning;
    std::erase_if(adapters.tensors, [](const auto& each) { return isWordTensor(each.first); });
    const Metadata ofWords = describeExport(provenance, model, nullptr);
    const std::map<std::string, LazyTensors> words = wordsAmong(tuning.tensors);
    const auto listingWords = [&](Metadata metadata) {
        if (!words.empty())
            metadata[wordsKey] = join(words | std::views::keys, ",");
        return metadata;
    };
    if (adapters.alphas.empty() && !place.asFolder) {
        place.fill([&](const fs::path& path) { writeWordFile(path, words.begin()->second, listingWords(ofWords)); },
                   [&] {
                       if (words.size() > 1)
                           writeWordsBeside(place, tuning, ofWords, notify);
                       else
                           notify(describeWordFile(words.begin()->first, place.path));
                   });
        return;
    }
    const auto write = [&](const fs::path& path) {
        if (place.asFolder)
            writeLearnedEmbeds(path, tuning.tensors, ofWords);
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
            writeWordsBeside(place, tuning, ofWords, notify);
    });
}

void exportAdapters(const ExportPlace& place, Tuning tuning, const Family& model, Provenance provenance,
                    const Notify& notify) {
    const Notify addHint = [&](const std::string& hint) { provenance.hints.push_back(hint); };
    tuning = forComfy(std::move(tuning), model, addHint, [](const std::string&, int64_t, int64_t) {});
    std::ranges::for_each(hintsFor(ExportFormat::Comfy, model, tuning, false), addHint);
    for (auto& [name, tensor] : tuning.tensors)
        if (mayBeRounded(name))
            tensor = tensor.as(at::kHalf);
    writeTuning(place, ExportFormat::Comfy, tuning, model, provenance, notify);
    std::ranges::for_each(provenance.hints, notify);
}

uint64_t exportBytes(const std::vector<MatchedGroup>& groups, const Pipeline& base) {
    constexpr uint64_t headerBytesPerTensor = 210; // With half of an alpha.
    std::vector<MatchedGroup> exported = groups;
    for (MatchedGroup& group : exported)
        if (Group& settings = group.settings; settings.method == Method::Dora && settings.doraAxis == DoraAxis::Outputs)
            settings = {.rank = settings.rank + approximationRank};
    const Shapes shapes = shapesOf(exported);
    if (!hasOnlyAddedTensors(shapes))
        return 0;
    const bool fuses = isFlux(base.architecture) && std::ranges::none_of(exported, [](const MatchedGroup& group) {
                           return group.settings.isAdapter() && group.settings.method != Method::Lora;
                       });
    const int64_t zeros = fuses ? countFusingZeros(shapes, FluxConfig(base.parts.at(transformerName).config)) : 0;
    return 2 * (countValues(shapes) + zeros) + headerBytesPerTensor * shapes.size();
}

void leaveExport(const RunFolder& run, const Checkpoint& checkpoint, const Family& model, const Notify& notify) {
    const Manifest& manifest = checkpoint.manifest;
    try {
        const Tuning tuning = tuningOf(checkpoint);
        const bool hasNews = entriesOf(run.exportsFolder()).empty() || tuning.hasDoraAlong(DoraAxis::Outputs);
        exportAdapters({.path = run.exportOf(manifest.step), .overwrites = true}, tuning, model,
                       {run.name(), manifest.draft().resolveStored(), manifest.step}, [&](const std::string& hint) {
                           if (hasNews)
                               notify("In exports/: " + hint);
                       });
    } catch (const std::exception& error) {
        notify(concat("Step ", manifest.step, " is saved, but has no file in exports/. ", error.what()));
    }
}

} // namespace burnish
