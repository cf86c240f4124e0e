#include "formats/tensor_file.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/comfy_quant.h"
#include "formats/ema_reader.h"
#include "formats/gguf.h"
#include "formats/optimizer_reader.h"
#include "formats/stored_tensor.h"
#include "formats/torch_file.h"

namespace burnish {
namespace {

// Its first eight bytes are the length of its header, which is JSON.
bool beginsAsSafetensors(std::string_view start) {
    return start.size() > 8 && start.substr(4, 4) == std::string(4, '\0') && trimmed(start.substr(8)).starts_with('{');
}

Error unrecognised(const fs::path& path, std::string_view start) {
    const std::string again = "Download or copy the file again.";
    const std::string choose = "Choose a .safetensors or .gguf file, or one that torch.save wrote.";
    if (start.empty())
        return badInput(concat(path, " is empty."), again);
    if (start.starts_with("version "))
        return gitLfsPointer(path);
    if (trimmed(start.substr(start.starts_with("\xEF\xBB\xBF") ? 3 : 0)).starts_with('<'))
        return badInput(concat(path, " is a web page, not the weights."),
                        "Download it again from the link to the file itself. The site may want you to sign in.");
    if (start.size() < 32)
        return badInput(concat(path, " is cut short: it holds only ", counted(std::ssize(start), "byte"), "."), again);
    if (start.starts_with('\x80'))
        return badInput(concat(path, " is a plain Python pickle, not a file that torch.save wrote."), choose);
    return badInput(concat(path, " is neither a safetensors file nor one that torch.save wrote."), choose);
}

// Keeps the first of the tensors whose names collide once wrapper prefixes are stripped.
void dropDuplicates(StateDict& dict, std::vector<std::string>& notes) {
    std::set<std::string> seen;
    std::set<std::string> repeated;
    decltype(dict.tensors) kept;
    for (auto& [name, tensor] : dict.tensors) {
        if (seen.insert(name).second)
            kept.emplace_back(name, std::move(tensor));
        else
            repeated.insert(name);
    }
    dict.tensors = std::move(kept);
    if (!repeated.empty())
        notes.push_back(
            concat("Several tensors are named ", formatNames(repeated), ", and the first of each was used."));
}

// Leaves the live weights in `dict`.
void splitWeightsAndEma(StateDict& dict, std::vector<EmaWeights> averages, TensorFile& file) {
    std::ranges::move(extractEma(dict), std::back_inserter(averages));
    dropDuplicates(dict, file.notes);
    file.weights.insert(dict.tensors.begin(), dict.tensors.end());
    file.averages = matchEmaToWeights(averages, dict, file.notes);
}

void addNamedTensors(const LazyTensors& tensors, Metadata metadata, TensorFile& file) {
    StateDict dict;
    for (const auto& [name, tensor] : tensors)
        dict.tensors.emplace_back(stripWrapperPrefixes(name), tensor);
    splitWeightsAndEma(dict, {}, file);
    file.metadata = std::move(metadata);
}

void openSafetensors(TensorFile& file) {
    const SafetensorsFile stored(file.path);
    LazyTensors tensors = stored.lazy();
    tensors.merge(quantisationMarkersOf(stored));
    addNamedTensors(tensors, stored.metadata(), file);
}

void openGguf(TensorFile& file) {
    const GgufFile stored(file.path);
    addNamedTensors(stored.tensors, stored.metadata, file);
}

void openTorchFile(TensorFile& file) {
    auto [saved, notes] = readTorchFile(file.path);
    file.notes = std::move(notes);
    if (saved.tensor() != nullptr)
        file.notes.emplace_back("The file holds a lone tensor, which has no name.");
    StateDict dict = findStateDict(saved);
    if (!dict.skippedKeys.empty())
        file.notes.push_back(concat("The tensors in ", formatNames(dict.skippedKeys), " were skipped."));
    splitWeightsAndEma(dict, findEma(saved), file);
    for (const SavedValue& child : saved.children) {
        if (const std::optional<std::string> text = child.text(); text && !child.key.empty())
            file.metadata[child.key] = *text;
        const bool hasOneAlpha = child["alpha_pattern"].children.empty() && child["use_rslora"].text() != "true";
        if (const std::optional<std::string> alpha = child["lora_alpha"].text(); alpha && hasOneAlpha) // PEFT's config.
            file.metadata.emplace("lora_alpha", *alpha);
    }
    file.optimizer = findOptimizer(saved, dict);
    file.schedule = findLrScheduler(saved);
    file.scaler = findGradScaler(saved);
}

} // namespace

TensorFile::TensorFile(const fs::path& file) : path(file) {
    const std::string start = File(file, File::Mode::Read).readStart(32);
    if (start.starts_with("GGUF"))
        openGguf(*this);
    else if (beginsAsTorchFile(start))
        openTorchFile(*this);
    else if (beginsAsSafetensors(start))
        openSafetensors(*this);
    else
        throw unrecognised(file, start);
}

} // namespace burnish
