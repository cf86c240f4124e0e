#include "models/files/stored_configs.h"

#include "core/text.h"
#include "formats/json_file.h"

namespace burnish {
namespace {

constexpr const char* configsKey = "burnish.configs";

} // namespace

nlohmann::json portable(const ConfigFile& config) {
    nlohmann::json values = config.values();
    for (const char* key : {"_name_or_path", "name_or_path", "dtype", "torch_dtype"})
        values.erase(key);
    return values;
}

Metadata withConfigs(Metadata metadata, const Pipeline& pipeline) {
    nlohmann::json configs{{"index", portable(pipeline.index)}, {"scheduler", portable(pipeline.scheduler)}};
    for (const auto& [name, part] : pipeline.parts)
        configs[name] = portable(part.config);
    metadata[configsKey] = configs.dump();
    return metadata;
}

std::optional<ConfigFile> storedConfig(const TensorFile& file, const std::string& name) {
    if (!file.metadata.contains(configsKey))
        return std::nullopt;
    const nlohmann::json configs = parseJsonObject(file.metadata.at(configsKey), file.path);
    if (!configs.contains(name) || !configs[name].is_object())
        return std::nullopt;
    return ConfigFile(file.path, configs[name]);
}

std::optional<ConfigFile> configWith(const TensorFile& file, const std::string& name) {
    const fs::path beside = file.path.parent_path() / "config.json";
    const std::string stem = split(file.path.filename().string(), '.').front();
    if (auto stored = storedConfig(file, name); stored || !isFile(beside) || !stem.ends_with("model"))
        return stored;
    return ConfigFile(beside);
}

} // namespace burnish
