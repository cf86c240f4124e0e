#pragma once

#include "recipe/codec.h"
#include "recipe/recipe.h"

// A change to one key of a preset's group is a choice of that key alone. With another model or goal it lies over the
// new preset's group of the same position, and the old preset's other values stay behind.
namespace burnish {

// Nothing unless the two lists have the same names.
std::optional<GroupEdits> editsBetween(const std::vector<Group>& before, const std::vector<Group>& after);

// Once `value` has been read as `groups.<item>`, such as `groups.attention.rank`.
void noteGroupEdit(Recipe& recipe, const std::string& item, const Value& value);

// A key such as `groups.0.rank` at the top of a recipe; false for any other. It waits for another preset if this one
// has no such group, or no use for the key.
bool readGroupEdit(Recipe& recipe, const std::string& key, const Value& value);
// Under those keys.
Json writeGroupEdits(const GroupEdits& edits);

} // namespace burnish
