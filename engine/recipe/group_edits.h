#pragma once

#include "recipe/recipe.h"
#include "recipe/value_codec.h"

// Per-key overrides of a preset's groups. When the model or goal changes, they apply to the new preset's group at the
// same index.
namespace burnish {

// Empty unless both lists have the same group names.
std::optional<GroupEdits> editsBetween(const std::vector<Group>& before, const std::vector<Group>& after);

// Call after reading `value` as `groups.<item>`, such as `groups.attention.rank`.
void noteGroupEdit(Recipe& recipe, const std::string& item, const Value& value);

// Reads a top-level key such as `groups.0.rank`; false for any other. An edit that does not apply to this preset is
// kept for a later one.
bool readGroupEdit(Recipe& recipe, const std::string& key, const Value& value);
// The inverse of readGroupEdit.
Json writeGroupEdits(const GroupEdits& edits);

} // namespace burnish
