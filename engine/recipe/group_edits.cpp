#include "recipe/group_edits.h"

#include "recipe/keys.h"

#include <charconv>

namespace burnish {
namespace {

std::string groupValue(const Group& group, const std::string& key) {
    return compactJson(writeKeys(groupKeys(), group).at(key));
}

std::optional<size_t> positionIn(const std::string& label) {
    size_t position = 0;
    const auto [end, error] = std::from_chars(label.data(), label.data() + label.size(), position);
    return error == std::errc() && end == label.data() + label.size() ? std::optional(position) : std::nullopt;
}

} // namespace

std::optional<GroupEdits> editsBetween(const std::vector<Group>& before, const std::vector<Group>& after) {
    if (!std::ranges::equal(before, after, {}, &Group::name, &Group::name))
        return std::nullopt;
    GroupEdits edits;
    for (size_t position = 0; position < after.size(); ++position)
        for (const Key<Group>& key : groupKeys())
            if (key.codec.write(before[position]) != key.codec.write(after[position]))
                edits[{position, key.name}] = groupValue(after[position], key.name);
    return edits;
}

void noteGroupEdit(Recipe& recipe, const std::string& item, const Value& value) {
    std::vector<std::string> keys = split(item, '.');
    const std::string label = keys.front();
    keys.erase(keys.begin());
    if (keys.empty() && value.node().IsMap())
        for (const auto& entry : value.node())
            keys.push_back(entry.first.Scalar());
    const size_t named = std::ranges::find(recipe.groups, label, &Group::name) - recipe.groups.begin();
    const size_t position = named < recipe.groups.size() ? named : positionIn(label).value_or(named);
    if (position >= recipe.groups.size() || keys.empty()) // It has just been renamed, so it is no longer the preset's.
        recipe.chosen.insert("groups");
    if (!recipe.chosen.contains("groups"))
        for (const std::string& key : keys)
            recipe.groupEdits[{position, key}] = groupValue(recipe.groups[position], key);
}

bool readGroupEdit(Recipe& recipe, const std::string& key, const Value& value) {
    const std::vector<std::string> parts = split(key, '.');
    const std::optional<size_t> position = parts.size() == 3 ? positionIn(parts[1]) : std::nullopt;
    if (!position || parts[0] != "groups" || recipe.chosen.contains("groups"))
        return false;
    Group edited = *position < recipe.groups.size() ? recipe.groups[*position] : Group();
    readKey(groupKeys(), edited, parts[2], value);
    recipe.groupEdits[{*position, parts[2]}] = groupValue(edited, parts[2]);
    if (*position < recipe.groups.size() &&
        std::ranges::find(groupKeys(), parts[2], &Key<Group>::name)->appliesTo(edited))
        recipe.groups[*position] = edited;
    return true;
}

Json writeGroupEdits(const GroupEdits& edits) {
    Json json = Json::object();
    for (const Key<Group>& key : groupKeys()) // A method comes before the keys that depend on it.
        for (const auto& [indexAndKey, value] : edits)
            if (indexAndKey.second == key.name)
                json[concat("groups.", indexAndKey.first, ".", key.name)] = Json::parse(value);
    return json;
}

} // namespace burnish
