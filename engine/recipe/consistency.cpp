#include "recipe/consistency.h"

#include "recipe/embedding_token.h"
#include "recipe/keys.h"

#include <set>

namespace burnish {
namespace {

void requireToken(const Group& group) {
    if (group.token.empty())
        throw badInput(concat("Group `", group.name, "` is an embedding, but has no `token`."),
                       "Give it a word of its own, as in `token: zxy`, and make that the images' `trigger`.");
    if (!isValidToken(group.token))
        throw badInput(concat("The `token` of group `", group.name, "` cannot be `", group.token, "`."),
                       "Make it one word of up to 64 bytes, with no dot, comma, colon or slash.");
}

void requireValid(const Group& group) {
    if (group.name.empty())
        throw badInput("A group has no `name`.", "Name it, as in `name: attention`.");
    if (group.lastStep() <= group.fromStep)
        throw badInput(concat("Group `", group.name, "` would leave before it trains a step."),
                       "Make its `until_step` greater than its `from_step`.");
    if (const std::vector<std::string> unused = unusedKeysOf(group); !unused.empty())
        throw badInput(concat("Group `", group.name, "` sets `", unused.front(),
                              "`, which `method: ", group.method->key, "` has no use for."),
                       unused.front() == "dropout" && group.isAdapter()
                           ? "Use `rank_dropout` or `module_dropout` in its place."
                           : "Leave that key out, or change the method.");
    if (group.method == methods::embedding())
        requireToken(group);
    else if (group.match.empty())
        throw badInput(concat("Group `", group.name, "` has no `match`."),
                       "Say which layers it trains, as in `match: \"unet.*\"`.");
}

void requireValid(const std::vector<Group>& groups) {
    if (groups.empty())
        throw badInput("`groups` is empty, so nothing would be trained.", "Add a group, or leave the key out.");
    std::set<std::string> names;
    for (const Group& group : groups) {
        requireValid(group);
        if (!names.insert(group.name).second)
            throw badInput(concat("Two groups are named `", group.name, "`."), "Give each its own name.");
    }
}

void requireValidLearningRates(const Recipe& recipe) {
    if (const auto validate = recipe.optimizer.spec().validate)
        validate(recipe);
    if (recipe.schedule.kind == ScheduleKind::Exponential && recipe.schedule.settledFloor() == 0)
        throw badInput("An exponential schedule can never reach a `schedule.floor` of 0.",
                       "Make it a share such as 0.01.")
            .about({"schedule.floor"});
}

void requireValidShare(const DataSource& source) {
    if (source.share > 0 && source.prior)
        throw badInput(concat(source.path, " cannot have a `share`, since a regularisation image joins every image."),
                       "Take it away. `prior.weight` says how much they count.")
            .about({"data"});
    if (source.share > 0 && source.repeats != 1)
        throw badInput(concat(source.path, " has both `repeats` and a `share`."), "Keep one of the two.")
            .about({"data"});
}

void requireValidReferences(const DataSource& source) {
    if (std::ranges::count(source.references, source.path) > 0)
        throw badInput(concat("Each image in ", source.path, " would be its own reference."),
                       "Put the references in a folder of their own, under the same names as their targets.")
            .about({"data"});
}

void requireValid(const std::vector<DataSource>& data) {
    if (!data.empty() && std::ranges::all_of(data, &DataSource::prior))
        throw badInput("Every item of `data` has `prior: true`, so there is nothing new to learn.",
                       "Add the images of your subject, without `prior`.")
            .about({"data"});
    for (const DataSource& source : data) {
        if (source.prior && std::ranges::any_of(data, [&](const DataSource& other) {
                return !other.prior && other.path == source.path;
            }))
            throw badInput(concat(source.path, " is given both as regularisation images and as those to learn."),
                           "Give the regularisation images a folder of their own.");
        requireValidShare(source);
        requireValidReferences(source);
        if (source.maskFolder.empty())
            continue;
        if (source.masks != MaskSource::Files)
            throw badInput(concat("The `mask_folder` of ", source.path, " would not be read."),
                           "Set its `masks` to `files`.");
        if (source.maskFolder == source.path)
            throw badInput(concat("Each image in ", source.path, " would be its own mask."),
                           "Leave `mask_folder` out for masks such as a-masklabel.png, which lie beside the images.");
    }
}

} // namespace

void requireConsistent(const Recipe& recipe) {
    if (recipe.steps == 0 && recipe.epochs == 0)
        throw badInput("The run would have no steps.", "Set `steps` or `epochs` to 1 or more.");
    requireValid(recipe.groups);
    requireValid(recipe.data);
    requireValidLearningRates(recipe);
    if (recipe.timesteps.max < recipe.timesteps.min + 1)
        throw badInput("There is no timestep from `timesteps.min` up to `timesteps.max`.",
                       "Make the second the greater.")
            .about({"timesteps.min", "timesteps.max"});
    if (recipe.validate.patience > 0 && recipe.validate.everySteps == 0)
        throw badInput("`validate.patience` waits for measurements of `val_loss`, but `validate.every_steps` is 0.",
                       "Set that to 50 or so, or `validate.patience` to 0.")
            .about({"validate.patience", "validate.every_steps"});
}

} // namespace burnish
