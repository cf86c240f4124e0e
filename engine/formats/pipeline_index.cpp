#include "formats/pipeline_index.h"

#include "core/hub_cache.h"
#include "core/text.h"

#include <nlohmann/json.hpp>

namespace burnish {

fs::path indexIn(const fs::path& folder) {
    for (const char* name : {indexName, modularIndexName})
        if (isFile(folder / name))
            return folder / name;
    return {};
}

std::string subfolderOf(const nlohmann::json& index, const std::string& component) {
    const nlohmann::json::json_pointer pointer(concat("/", component, "/2/subfolder"));
    const std::string named =
        index.contains(pointer) && index.at(pointer).is_string() ? index.at(pointer).get<std::string>() : "";
    return !named.empty() && isPlainRelativePath(named) ? named : component;
}

} // namespace burnish
