#include "recipe/recipe_diff.h"

#include "recipe/keys.h"

namespace burnish {
namespace {

using Changes = std::vector<SettingChange>;

void compare(const std::string& key, const Json& before, const Json& after, Changes& changes) {
    if (compactJson(before) != compactJson(after))
        changes.push_back({key, compactJson(before), compactJson(after)});
}

Json byLabel(const Json& list) {
    Json items = Json::object();
    for (const Json& item : list)
        items[item.value("name", std::to_string(items.size()))] = item;
    return items;
}

void compareLists(const std::string& key, const Json& before, const Json& after, Changes& changes) {
    for (const auto& [label, item] : before.items()) {
        if (!after.contains(label))
            compare(concat(key, ".", label), item, nullptr, changes);
        else
            for (const auto& [name, value] : item.items())
                compare(concat(key, ".", label, ".", name), value, after[label][name], changes);
    }
    for (const auto& [label, item] : after.items())
        if (!before.contains(label))
            compare(concat(key, ".", label), nullptr, item, changes);
}

} // namespace

std::vector<SettingChange> changesBetween(const Recipe& before, const Recipe& after) {
    Changes changes;
    for (const Key<Recipe>& key : recipeKeys()) {
        if (key.readItem)
            compareLists(key.name, byLabel(key.codec.write(before)), byLabel(key.codec.write(after)), changes);
        else
            compare(key.name, key.codec.write(before), key.codec.write(after), changes);
    }
    return changes;
}

} // namespace burnish
