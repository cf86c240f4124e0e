#include "runs/export_tuning.h"

#include "core/text.h"
#include "formats/torch_file.h"
#include "models/files/adapter_files.h"
#include "models/files/word_files.h"
#include "runs/saved_state.h"

#include <ranges>

namespace burnish {

void writeWordsBeside(const ExportPlace& place, const Tuning& tuning, const Metadata& metadata, const Notify& notify) {
    for (const auto& [token, word] : wordsAmong(tuning.tensors)) {
        const ExportPlace beside = place.forWord(token);
        beside.fill([&, &tensors = word](const fs::path& path) { writeWordFile(path, tensors, metadata); });
        notify(concat("The new word `", token, "` is in ", beside.path,
                      ". For ComfyUI and A1111, copy it to embeddings/ under the name that prompts are to use."));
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
        place.fill([&](const fs::path& path) { writeWordFile(path, words.begin()->second, listingWords(ofWords)); });
        if (words.size() > 1)
            writeWordsBeside(place, tuning, ofWords, notify);
        return;
    }
    place.fill([&](const fs::path& path) {
        if (place.asFolder)
            writeLearnedEmbeds(path, tuning.tensors);
        if (adapters.alphas.empty())
            return;
        const Metadata metadata = describeExport(provenance, model, &adapters);
        if (format == ExportFormat::Diffusers)
            writeDiffusersLora(path, adapters, model, metadata);
        else if (format == ExportFormat::Peft)
            writePeftAdapters(path, adapters, model, metadata);
        else
            writeKohyaLora(path, adapters, model.pipeline(), listingWords(metadata));
    });
    if (!place.asFolder)
        writeWordsBeside(place, tuning, ofWords, notify);
}

void exportAdapters(const ExportPlace& place, Tuning tuning, const Family& model, const Provenance& provenance,
                    const Notify& notify) {
    for (auto& [name, tensor] : tuning.tensors)
        tensor = tensor.as(at::kHalf);
    writeTuning(place, ExportFormat::Comfy, tuning, model, provenance, notify);
}

void leaveExport(const RunFolder& run, const Checkpoint& checkpoint, const Family& model, const Notify& onFailure) {
    const Manifest& manifest = checkpoint.manifest;
    try {
        const Provenance provenance{run.root.filename(), manifest.draft().resolveStored(), manifest.step};
        exportAdapters({.path = run.exportOf(manifest.step), .overwrites = true}, tuningOf(checkpoint), model,
                       provenance, [](const std::string&) {});
    } catch (const std::exception& error) {
        onFailure(concat("Step ", manifest.step, " is saved, but has no file in exports/. ", error.what()));
    }
}

} // namespace burnish
