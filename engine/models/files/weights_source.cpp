#include "models/files/weights_source.h"

#include "core/text.h"
#include "formats/json_file.h"
#include "models/files/adapter_files.h"
#include "models/location.h"

namespace burnish {
namespace {

constexpr std::array peftFolders{"", unetName, textName, secondTextName};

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
    for (const std::string component : peftFolders) {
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

TensorFile openModelFolder(const fs::path& folder) {
    TensorFile joined;
    joined.path = folder;
    const Pipeline pipeline = openPipeline({.base = folder});
    for (const auto& [name, part] : pipeline.parts)
        joined.weights.merge(prefixed(name + ".", part.open().tensors));
    return joined;
}

} // namespace

bool isAdapterFolder(const fs::path& path) {
    return !isFile(path / "model_index.json") &&
           (!fileIn(path, diffusersLoraStem).empty() ||
            std::ranges::any_of(peftFolders, [&](const char* name) { return !fileIn(path / name, peftStem).empty(); }));
}

TensorFile openWeights(const fs::path& path) {
    if (!isFolder(path))
        return path.stem() == peftStem && isFile(path.parent_path() / peftConfigName) ? openPeft(path.parent_path())
                                                                                      : TensorFile(path);
    if (isModel(path))
        return openModelFolder(path);
    if (!isAdapterFolder(path))
        throw badInput(concat(path, " holds neither a model nor an adapter of PEFT or diffusers."),
                       "Give the file of weights itself.");
    const fs::path file = fileIn(path, diffusersLoraStem);
    return file.empty() ? openPeft(path) : TensorFile(file);
}

} // namespace burnish
