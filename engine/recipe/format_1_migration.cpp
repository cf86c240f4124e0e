#include "recipe/format_1_migration.h"

#include "recipe/group_edits.h"
#include "recipe/keys.h"
#include "recipe/recipe_draft.h"
#include "recipe/recipe_writer.h"

#include <array>

namespace burnish {
namespace {

constexpr std::array laterKeys{"model.convert_prediction", "model.distilled", "model.exclamation_pads",
                               "schedule.from_step", "save.with_samples"};

bool hasKey(const Value& stored, const std::string& key) {
    const std::vector<std::string> parts = split(key, '.');
    const YAML::Node section = stored.node()[parts.front()];
    return stored.node()[key] || (section && section.IsMap() && section[parts.back()]);
}

struct Comparison {
    std::string preset;
    std::set<std::string> differingKeys;
    std::optional<GroupEdits> groupEdits;

    size_t distance() const { return differingKeys.size() + (groupEdits ? 0 : 1); }
};

Comparison compareWith(const std::string& preset, Recipe recipe) {
    RecipeDraft draft;
    draft.addLiteral("goal", toJson(recipe).at("goal"), "");
    const Recipe defaults = draft.defaults(preset);
    for (Group& group : recipe.groups)
        if (group.isAlphaSettled)
            group.alpha.reset();
    Comparison comparison{preset, {"model.base"}, editsBetween(defaults.groups, recipe.groups)};
    for (const Key<Recipe>& key : recipeKeys())
        if (key.name == "groups" ? !comparison.groupEdits : key.codec.write(defaults) != key.codec.write(recipe))
            comparison.differingKeys.insert(key.name);
    return comparison;
}

bool isNativeResolution(const Recipe& recipe, const std::string& preset) {
    const int64_t ofStableDiffusion = recipe.model.prediction == Prediction::Velocity ? 768 : 512;
    return preset == "ddpm" || recipe.resolution == 64 ||
           recipe.resolution == (preset == "sd" ? ofStableDiffusion : 1024);
}

// Marks as user-set the keys that differ from the nearest preset, unless `auto` may have given the value.
void inferChoices(Recipe& recipe, const Value& stored) {
    std::vector<Comparison> all;
    for (const char* preset :
         {"sd", "sdxl", "ddpm", "starter", "miniature", "flux1", "flux2", "flux-distilled", "flux-miniature"})
        all.push_back(compareWith(preset, recipe));
    const Comparison& nearest = *std::ranges::min_element(all, {}, &Comparison::distance);
    recipe.chosen = nearest.differingKeys;
    recipe.groupEdits = nearest.groupEdits.value_or(GroupEdits());
    recipe.chosen.erase("preview.scenes");
    for (const char* key : laterKeys)
        if (!hasKey(stored, key))
            recipe.chosen.erase(key);

    const std::map<std::string, bool> mayBeAuto{
        {"model.prediction", true},
        {"model.clip_skip", recipe.model.clipSkip == 1},
        {"resolution", isNativeResolution(recipe, nearest.preset)},
        {"buckets.step", true},
        {"buckets.min_side", true},
        {"buckets.max_side", true},
        {"preview.size", recipe.preview.size == recipe.resolution},
        {"micro_batch", true},
        {"precision", true},
        {"deterministic", recipe.deterministic == true},
        {"optimizer.name", recipe.optimizer.spec().canResumeFrom(*optimizers::adamW())},
        {"schedule.warmup", recipe.epochs > 0 || recipe.schedule.warmup == std::min<int64_t>(recipe.steps / 40, 100)},
    };
    std::erase_if(recipe.chosen, [&](const std::string& key) {
        return mayBeAuto.contains(key) ? mayBeAuto.at(key) : key.starts_with("memory.") && key != "memory.budget";
    });
}

} // namespace

bool isOfFormat1(const Value& value) {
    constexpr size_t maxKeys = 75;
    const YAML::Node& node = value.node();
    size_t keys = 0;
    for (const auto& entry : node)
        keys += entry.second.IsMap() ? entry.second.size() : 1;
    const auto isStated = [&](const char* key) { return hasKey(value, key); };
    return keys >= maxKeys && !node["settled"] && !std::ranges::all_of(laterKeys, isStated);
}

bool statesDoraAxis(const Value& stored, size_t group) {
    const YAML::Node groups = stored.node()["groups"];
    return groups && groups.IsSequence() && group < groups.size() && groups[group].IsMap() &&
           groups[group]["dora_axis"];
}

void upgradeFromFormat1(Recipe& recipe, const Value& stored) {
    for (Group& group : recipe.groups)
        group.isAlphaSettled = group.alpha == static_cast<double>(group.rank);
    inferChoices(recipe, stored);
    recipe.model.isOfFormat1 = true;
    recipe.model.exclamationPads |= !hasKey(stored, "model.exclamation_pads");
    recipe.save.withSamples &= hasKey(stored, "save.with_samples");
    for (size_t position = 0; position < recipe.groups.size(); ++position)
        if (recipe.groups[position].method == methods::dora() && !statesDoraAxis(stored, position))
            recipe.groups[position].doraAxis = DoraAxis::Outputs;
}

} // namespace burnish
