#pragma once

#include "recipe/recipe.h"

#include <nlohmann/json_fwd.hpp>
#include <set>

namespace burnish {

// Every key with its value. Either form reads back as the same recipe.
nlohmann::ordered_json toJson(const Recipe& recipe);
std::string toYaml(const Recipe& recipe);
// Only these keys and the edits to a preset's groups, omitting most default values in list items.
std::string toYaml(const Recipe& recipe, const std::set<std::string>& keys);
// On one line.
std::string toFlowYaml(const nlohmann::ordered_json& value);

// "starter: unet (full), text (LoRA of rank 8)"
std::string describeWhatIsTrained(const Recipe& recipe);

// The Markdown tables of docs/recipe.md.
std::string recipeReference();

} // namespace burnish
