#include "recipe/format_1.h"

#include "recipe/draft.h"
#include "recipe/keys.h"
#include "recipe/writing.h"

namespace burnish {
namespace {

// The keys in which the recipe differs from this preset.
std::set<std::string> keysBeyond(const std::string& preset, const Recipe& recipe) {
    RecipeDraft draft;
    draft.addLiteral("goal", toJson(recipe).at("goal"), "");
    Recipe defaults = draft.defaults(preset);
    for (Group& group : defaults.groups)
        group.alpha = group.settledAlpha();
    std::set<std::string> keys{"model.base"};
    for (const Key<Recipe>& key : recipeKeys())
        if (key.codec.write(defaults) != key.codec.write(recipe))
            keys.insert(key.name);
    return keys;
}

bool isNativeResolution(const Recipe& recipe, const std::string& preset) {
    const int64_t ofStableDiffusion = recipe.model.prediction == Prediction::Velocity ? 768 : 512;
    return preset == "ddpm" || recipe.resolution == 64 ||
           recipe.resolution == (preset == "sd" ? ofStableDiffusion : 1024);
}

// Those that differ from the nearest preset, less those that `auto` may have given.
std::set<std::string> inferChoices(const Recipe& recipe) {
    std::map<std::string, std::set<std::string>> byPreset;
    for (const char* preset :
         {"sd", "sdxl", "ddpm", "starter", "miniature", "flux1", "flux2", "flux-distilled", "flux-miniature"})
        byPreset[preset] = keysBeyond(preset, recipe);
    auto& [preset, keys] = *std::ranges::min_element(byPreset, {}, [](const auto& each) { return each.second.size(); });

    const std::map<std::string, bool> mayBeAuto{
        {"model.prediction", true},
        {"model.clip_skip", recipe.model.clipSkip == 1},
        {"resolution", isNativeResolution(recipe, preset)},
        {"buckets.step", true},
        {"buckets.min_side", true},
        {"buckets.max_side", true},
        {"preview.size", recipe.preview.size == recipe.resolution},
        {"micro_batch", true},
        {"precision", true},
        {"deterministic", recipe.deterministic == true},
        {"optimizer.name", recipe.optimizer.isAdamW()},
        {"schedule.warmup", recipe.epochs > 0 || recipe.schedule.warmup == std::min<int64_t>(recipe.steps / 40, 100)},
    };
    std::erase_if(keys, [&](const std::string& key) {
        return mayBeAuto.contains(key) ? mayBeAuto.at(key) : key.starts_with("memory.") && key != "memory.budget";
    });
    return keys;
}

} // namespace

bool isOfFormat1(const Value& value) {
    constexpr size_t mostKeys = 75;
    const YAML::Node& node = value.node();
    size_t keys = 0;
    for (const auto& entry : node)
        keys += entry.second.IsMap() ? entry.second.size() : 1;
    return keys >= mostKeys && !node["settled"] && node["save"] && node["save"].IsMap() &&
           !node["save"]["with_samples"];
}

void upgradeFromFormat1(Recipe& recipe) {
    recipe.chosen = inferChoices(recipe);
    recipe.model.exclamationPads = true;
    recipe.save.withSamples = false;
    for (Group& group : recipe.groups) {
        group.isAlphaSettled = group.alpha == static_cast<double>(group.rank);
        if (group.method == Method::Dora)
            group.doraAxis = DoraAxis::Outputs;
    }
}

} // namespace burnish
