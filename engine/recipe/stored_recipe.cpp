#include "recipe/stored_recipe.h"

#include "core/hash.h"
#include "recipe/format_1_migration.h"
#include "recipe/group_edits.h"
#include "recipe/keys.h"
#include "recipe/recipe_diff.h"
#include "recipe/recipe_writer.h"

namespace burnish {
namespace {

constexpr const char* settledKey = "settled";

std::string checksumOf(const Json& recipe) {
    return Hasher().add(compactJson(recipe)).hex();
}

// Without the keys that have been added to Burnish since `stored` was written.
Json onlyKeysOf(const YAML::Node& stored, const Json& recipe) {
    if (recipe.is_array() && stored.IsSequence() && recipe.size() == stored.size()) {
        Json items = Json::array();
        for (const Json& item : recipe)
            items.push_back(onlyKeysOf(stored[items.size()], item));
        return items;
    }
    if (!recipe.is_object() || !stored.IsMap())
        return recipe;
    Json kept = Json::object();
    for (const auto& [name, value] : recipe.items())
        if (stored[name])
            kept[name] = onlyKeysOf(stored[name], value);
    return kept;
}

Json settledRecord(const Recipe& recipe) {
    Json record{{"values", Json::object()},
                {"alphas", Json::array()},
                {"edits", writeGroupEdits(recipe.groupEdits)},
                {"checksum", checksumOf(toJson(recipe))}};
    for (const Key<Recipe>& key : recipeKeys())
        if (!recipe.chosen.contains(key.name))
            record["values"][key.name] = key.codec.write(recipe);
    for (const Group& group : recipe.groups)
        if (group.isAlphaSettled)
            record["alphas"].push_back(group.name);
    return record;
}

void readRecord(Recipe& recipe, const Value& record) {
    if (!record.node().IsMap() || !record.node()["values"] || !record.node()["alphas"])
        throw record.mustBe("as Burnish wrote it, or remove it");
    Recipe recorded;
    readKey(recipeKeys(), recorded, "", record.child(record.node()["values"], "values"));
    for (const Key<Recipe>& key : recipeKeys())
        if (record.node()["values"][key.name] && key.codec.write(recorded) == key.codec.write(recipe))
            recipe.chosen.erase(key.name);
    recipe.groupEdits.clear();
    if (const auto fileEdits = editsBetween(recorded.groups, recipe.groups);
        fileEdits && record.node()["values"]["groups"]) {
        Recipe edited;
        for (const auto& entry : record.node()["edits"])
            readGroupEdit(edited, entry.first.Scalar(), record.child(entry.second, entry.first.Scalar()));
        recipe.groupEdits = *fileEdits;
        recipe.groupEdits.merge(edited.groupEdits);
        recipe.chosen.erase("groups");
    }
    for (const Value& name : record.child(record.node()["alphas"], "alphas").items())
        for (Group& group : recipe.groups)
            group.isAlphaSettled |= group.name == name.text() && group.alpha == static_cast<double>(group.rank);
}

Recipe readAlone(const Value& stored) {
    Recipe recipe;
    readStoredRecipe(recipe, stored);
    return recipe;
}

} // namespace

std::string toStoredYaml(const Recipe& recipe) {
    return concat(
        toYaml(recipe),
        "\n# Change settings above. These came from a preset or from `auto`: a new run that reuses this file\n"
        "# settles them anew.\n",
        settledKey, ": ", toFlowYaml(settledRecord(recipe)));
}

std::string toStoredJson(const Recipe& recipe) {
    Json json = toJson(recipe);
    json[settledKey] = settledRecord(recipe);
    return compactJson(json);
}

void markSettled(Recipe& recipe, const Recipe& asked) {
    for (const SettingChange& change : changesBetween(asked, recipe))
        if (change.before == compactJson(Json("auto")) || change.key.starts_with("memory."))
            recipe.chosen.erase(change.key);
}

bool isStoredRecipe(const Value& value) {
    return value.node().IsMap() && (value.node()[settledKey] || isOfFormat1(value));
}

void readStoredRecipe(Recipe& recipe, const Value& stored) {
    for (const auto& entry : stored.node())
        if (const std::string name = entry.first.Scalar(); name != settledKey)
            readKey(recipeKeys(), recipe, name, stored.child(entry.second, name));
    if (const YAML::Node record = stored.node()[settledKey])
        readRecord(recipe, stored.child(record, settledKey));
    else
        upgradeFromFormat1(recipe, stored);
    if (const YAML::Node preview = stored.node()["preview"]; preview && !preview["scenes"])
        recipe.preview.scenes.clear(); // Its samples keep their numbers.
    if (!stored.node()["matmul"]) {    // It is from before these two keys.
        recipe.matmul = Matmul::Plain;
        recipe.memory.recomputeBlocks = 0;
    }
}

std::string chosenPartOf(const Value& stored, const std::set<std::string>& keptKeys) {
    Recipe recipe = readAlone(stored);
    const bool dropsOldAxes = isOfFormat1(stored) && !keptKeys.contains("groups");
    for (size_t position = 0; Group& group : recipe.groups) {
        if (group.isAlphaSettled)
            group.alpha.reset();
        if (dropsOldAxes && !statesDoraAxis(stored, position))
            group.doraAxis = Group().doraAxis;
        ++position;
    }
    recipe.chosen.insert(keptKeys.begin(), keptKeys.end());
    return toYaml(recipe, recipe.chosen);
}

bool keepsSettledValues(const Value& stored, bool hasOverrides, const std::string& model) {
    const Recipe recipe = readAlone(stored);
    if (isOfFormat1(stored)) // Its user-set keys are only a guess, so use them only for another model.
        return model == recipe.model.base;
    return !hasOverrides && stored.node()[settledKey]["checksum"].as<std::string>("") ==
                                checksumOf(onlyKeysOf(stored.node(), toJson(recipe)));
}

} // namespace burnish
