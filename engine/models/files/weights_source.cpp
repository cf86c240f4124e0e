#include "models/files/weights_source.h"

#include "core/text.h"
#include "formats/json_file.h"
#include "formats/weight_file_names.h"
#include "models/files/adapter_files.h"
#include "models/files/diffusers_folder.h"
#include "models/files/embedding_files.h"
#include "models/model_location.h"

namespace burnish {
namespace {

constexpr const char* oneTrainerBackup = "lora/lora.safetensors";

// The folder itself, and the subfolder of each component that can be trained.
std::set<std::string> componentFolders() {
    std::set<std::string> names{""};
    for (const FamilySpec& family : familySpecs())
        for (const ComponentSpec& component : family.components)
            if (component.role != Role::Autoencoder)
                names.insert(component.name);
    return names;
}

// Empty if there is none.
fs::path fileIn(const fs::path& folder, const std::string& stem) {
    for (const char* extension : {".safetensors", ".bin"})
        if (isFile(folder / (stem + extension)))
            return folder / (stem + extension);
    return {};
}

// PEFT's configs go into the metadata, as diffusers keeps them.
TensorFile openPeft(const fs::path& root) {
    TensorFile joined;
    joined.path = root;
    auto configs = nlohmann::json::object();
    for (const std::string& component : componentFolders()) {
        const fs::path file = fileIn(root / component, peftStem);
        if (file.empty())
            continue;
        const std::string prefix = component.empty() ? "" : component + ".";
        joined.weights.merge(prefixed(prefix, TensorFile(file).weights));
        const ConfigFile config(root / component / peftConfigName); // Nothing else holds the alpha.
        for (const auto& [key, value] : config.values().items())
            configs[prefix + key] = value;
    }
    joined.metadata[adapterConfigKey] = configs.dump();
    return joined;
}

bool holdsNetwork(const fs::path& folder) {
    return std::ranges::any_of(weightsNames(), [&](const std::string& name) { return isFile(folder / name); });
}

// As `save_pretrained` leaves one network, or a training script several.
TensorFile openNetworks(const fs::path& root) {
    TensorFile joined;
    joined.path = root;
    for (const std::string& component : componentFolders())
        if (holdsNetwork(root / component))
            joined.weights.merge(
                prefixed(component.empty() ? "" : component + ".", WeightFiles(root / component).tensors));
    if (holdsNetwork(root / "unet_ema"))
        joined.averages = prefixed("unet.", WeightFiles(root / "unet_ema").tensors);
    return joined;
}

bool holdsPeft(const fs::path& root) {
    return std::ranges::any_of(componentFolders(),
                               [&](const std::string& name) { return !fileIn(root / name, peftStem).empty(); });
}

TensorFile openModelFolder(const fs::path& folder) {
    TensorFile joined;
    joined.path = folder;
    const Pipeline pipeline = openPipeline({.base = folder});
    for (const auto& [name, part] : pipeline.parts)
        joined.weights.merge(prefixed(name + ".", part.open().tensors));
    return joined;
}

TensorFile openFolder(const fs::path& folder) {
    if (const fs::path file = fileIn(folder, diffusersLoraStem); !file.empty())
        return TensorFile(file);
    if (isFile(folder / oneTrainerBackup))
        return TensorFile(folder / oneTrainerBackup);
    return holdsPeft(folder) ? openPeft(folder) : openNetworks(folder);
}

TensorFile openFile(const fs::path& path) {
    if (path.stem() == peftStem && isFile(path.parent_path() / peftConfigName))
        return openPeft(path.parent_path());
    TensorFile file(path);
    file.weights.merge(readEmbeddingsBeside(file));
    return file;
}

} // namespace

bool isWeightsFolder(const fs::path& path) {
    return !hasIndex(path) && (!fileIn(path, diffusersLoraStem).empty() || isFile(path / oneTrainerBackup) ||
                               holdsPeft(path) || !learnedEmbedsIn(path).empty() ||
                               std::ranges::any_of(componentFolders(),
                                                   [&](const std::string& name) { return holdsNetwork(path / name); }));
}

TensorFile openWeights(const fs::path& path) {
    if (!isFolder(path))
        return openFile(path);
    if (isModel(path))
        return openModelFolder(path);
    if (!isWeightsFolder(path))
        throw badInput(concat(path, " holds no weights under the names that PEFT and diffusers give them."),
                       "Give the file of weights itself, or another trainer's config.");
    TensorFile joined = openFolder(path);
    joined.weights.merge(learnedEmbedsIn(path));
    return joined;
}

} // namespace burnish
