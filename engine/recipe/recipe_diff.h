#pragma once

#include "recipe/recipe.h"

namespace burnish {

// The values are JSON, with null for what one side lacks.
struct SettingChange {
    std::string key;
    std::string before;
    std::string after;

    bool operator==(const SettingChange&) const = default;
};

// Groups are compared by name, so their order is no change. Each key can be given to --set.
std::vector<SettingChange> changesBetween(const Recipe& before, const Recipe& after);

} // namespace burnish
