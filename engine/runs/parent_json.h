#pragma once

#include "runs/run_folder.h"

#include <nlohmann/json.hpp>

// run.json and the manifest spell a parent alike.
namespace burnish {

inline nlohmann::ordered_json parentToJson(const std::optional<Parent>& parent) {
    if (!parent)
        return nullptr;
    return {{"run", parent->runId},
            {"step", parent->step},
            {"path", parent->checkpoint.string()},
            {"weights_only", parent->weightsOnly}};
}

inline std::optional<Parent> parentFromJson(const nlohmann::json& json) {
    if (json.is_null())
        return std::nullopt;
    return Parent{json.at("run"), json.at("step"), json.at("path").get<std::string>(), json.at("weights_only")};
}

} // namespace burnish
