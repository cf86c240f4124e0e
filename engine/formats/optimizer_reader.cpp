#include "formats/optimizer_reader.h"

#include "core/text.h"
#include "formats/parameter_matching.h"

namespace burnish {
namespace {

using Found = std::vector<const SavedValue*>;

void search(const SavedValue& saved, bool (*isWanted)(const SavedValue&), Found& found) {
    if (isWanted(saved))
        found.push_back(&saved);
    else
        for (const SavedValue& child : saved.children)
            search(child, isWanted, found);
}

Found findAll(const SavedValue& saved, bool (*isWanted)(const SavedValue&)) {
    Found found;
    search(saved, isWanted, found);
    return found;
}

SavedOptimizer::Group settingsOf(const SavedValue& group) {
    const SavedOptimizer::Group defaults;
    const double rate = group["lr"].number().value_or(0);
    return {.rate = group["initial_lr"].number().value_or(rate),
            .currentRate = rate,
            .beta1 = group["betas"]["0"].number().value_or(defaults.beta1),
            .beta2 = group["betas"]["1"].number().value_or(defaults.beta2),
            .epsilon = group["eps"].number().value_or(defaults.epsilon),
            .weightDecay = group["weight_decay"].number().value_or(defaults.weightDecay),
            .isDecayDecoupled = group["decoupled_weight_decay"].number() != 0.0};
}

// RAdam, Lamb and others keep the same moments, but lack these settings of PyTorch's and Transformers' Adam.
bool isAdamGroup(const SavedValue& group) {
    return (!group["amsgrad"].isNone() || !group["correct_bias"].isNone()) && group["lr"].number() &&
           group["betas"].children.size() == 2 && group["maximize"].number().value_or(0) == 0;
}

std::optional<SavedOptimizer::Moments> momentsOf(const SavedValue& state) {
    const LazyTensor* mean = state["exp_avg"].tensor();
    const LazyTensor* meanSquare = state["exp_avg_sq"].tensor();
    const std::optional<int64_t> steps = state["step"].count();
    if (state.children.size() != 3 || mean == nullptr || meanSquare == nullptr || !steps ||
        mean->shape != meanSquare->shape || !at::isFloatingType(mean->type) || !at::isFloatingType(meanSquare->type))
        return {};
    return SavedOptimizer::Moments{*mean, *meanSquare, *steps};
}

void countStates(const SavedValue& saved, const std::set<Shape>& shapes, SavedOptimizer& optimizer) {
    for (const SavedValue& state : saved["state"].children) {
        optimizer.states += state.children.empty() ? 0 : 1;
        const LazyTensor* mean = state[state["exp_avg"].isNone() ? "momentum_buffer" : "exp_avg"].tensor();
        optimizer.unmatchedStates += mean != nullptr && !shapes.contains(mean->shape) ? 1 : 0;
    }
}

// A parameter that has moments.
struct TrainedParameter {
    size_t group = 0;
    std::string name; // Empty if the file has none.
    SavedOptimizer::Moments moments;
};

struct Parameters {
    std::vector<TrainedParameter> trained;
    std::vector<ParameterMatch::Shapes> shapes; // For each group.
    std::string ambiguity;
};

Parameters parametersOf(const SavedValue& saved) {
    const std::string otherKind = "it is not plain Adam or AdamW";
    std::map<std::string, const SavedValue*> unclaimed;
    for (const SavedValue& state : saved["state"].children)
        if (!state.children.empty())
            unclaimed[state.key] = &state;
    Parameters found;
    for (const SavedValue& group : saved["param_groups"].children) {
        if (!isAdamGroup(group))
            return {.ambiguity = otherKind};
        if (group["params"]["0"].tensor() != nullptr)
            return {.ambiguity = "it was saved as an object, and not as its `state_dict()`"};
        const std::vector<SavedValue>& ids = group["params"].children;
        const std::vector<SavedValue>& names = group["param_names"].children;
        ParameterMatch::Shapes& shapes = found.shapes.emplace_back(ids.size());
        for (size_t position = 0; position < ids.size(); ++position) {
            const auto state = unclaimed.extract(ids[position].text().value_or("none"));
            if (state.empty())
                continue;
            const std::optional<SavedOptimizer::Moments> moments = momentsOf(*state.mapped());
            if (!moments)
                return {.ambiguity = otherKind};
            const auto* name = std::get_if<std::string>(&(names.size() == ids.size() ? names : ids)[position].content);
            shapes[position] = moments->mean.shape;
            found.trained.push_back(
                {found.shapes.size() - 1, name != nullptr ? stripWrapperPrefixes(*name) : "", *moments});
        }
    }
    if (!unclaimed.empty())
        found.ambiguity = "it has state for parameters that are in none of its groups";
    return found;
}

// PEFT leaves the name of the adapter out of what it saves.
std::string withoutAdapterName(std::string name) {
    constexpr std::string_view adapter = ".default.";
    const size_t position = name.rfind(adapter);
    return position != std::string::npos ? name.erase(position, adapter.size() - 1) : name;
}

ParameterMatch matchByName(const std::vector<TrainedParameter>& trained, const StateDict& dict,
                           std::string_view component) {
    const LazyTensors weights(dict.tensors.begin(), dict.tensors.end());
    const WeightIndex index(weights);
    ParameterMatch order;
    std::set<std::string> taken;
    for (const auto& [group, name, moments] : trained) {
        std::optional<std::string> weight = index.find(name, moments.mean.shape, component);
        if (!weight)
            weight = index.find(withoutAdapterName(name), moments.mean.shape, component);
        if (!weight || !taken.insert(*weight).second)
            return {{}, concat("no single weight has the name and shape of its parameter ", formatNames({name}))};
        order.names.push_back(*weight);
    }
    return order;
}

// Returns why the moments cannot be matched to the weights, or nothing if they can.
std::string matchMoments(const SavedValue& saved, const StateDict& weights, SavedOptimizer& optimizer) {
    const Parameters parameters = parametersOf(saved);
    if (!parameters.ambiguity.empty())
        return parameters.ambiguity;
    if (parameters.trained.empty())
        return "it has not taken a step";
    if (weights.tensors.empty())
        return "the file holds no weights to match it with";
    if (optimizer.unmatchedStates > 0)
        return concat("no weight in the file has the shape of ", optimizer.unmatchedStates, " of its ",
                      counted(optimizer.states, "state"));
    const bool isNamed =
        std::ranges::none_of(parameters.trained, [](const TrainedParameter& each) { return each.name.empty(); });
    const ParameterMatch order = isNamed ? matchByName(parameters.trained, weights, componentIn(saved.key))
                                         : matchByOrder(parameters.shapes, weights);
    optimizer.isMatchedByOrder = !isNamed;
    for (size_t position = 0; position < order.names.size(); ++position) {
        optimizer.moments.emplace(order.names[position], parameters.trained[position].moments);
        optimizer.groups[parameters.trained[position].group].tensors.push_back(order.names[position]);
    }
    return order.ambiguity;
}

} // namespace

std::optional<SavedOptimizer> findOptimizer(const SavedValue& saved, const StateDict& weights) {
    const Found found = findAll(saved, isOptimizer);
    if (found.empty())
        return {};
    std::set<Shape> shapes;
    for (const auto& [name, tensor] : weights.tensors)
        shapes.insert(tensor.shape);
    SavedOptimizer optimizer;
    for (const SavedValue* each : found) {
        countStates(*each, shapes, optimizer);
        for (const SavedValue& group : (*each)["param_groups"].children)
            optimizer.groups.push_back(settingsOf(group));
    }
    optimizer.ambiguity = found.size() > 1 ? concat("the file holds ", counted(std::ssize(found), "optimiser"))
                                           : matchMoments(*found.front(), weights, optimizer);
    return optimizer;
}

std::optional<SavedLrScheduler> findLrScheduler(const SavedValue& saved) {
    const Found found =
        findAll(saved, [](const SavedValue& each) { return each["last_epoch"].count() && !each["_last_lr"].isNone(); });
    if (found.empty())
        return {};
    const SavedValue& schedule = *found.front();
    return SavedLrScheduler{*schedule["last_epoch"].count(),
                            schedule["eta_min"].number() == 0.0 ? schedule["T_max"].count() : std::nullopt};
}

std::optional<SavedGradScaler> findGradScaler(const SavedValue& saved) {
    const Found found = findAll(
        saved, [](const SavedValue& each) { return each["_growth_tracker"].count() && each["scale"].number() > 0.0; });
    if (found.empty())
        return {};
    return SavedGradScaler{*(*found.front())["scale"].number(), *(*found.front())["_growth_tracker"].count()};
}

} // namespace burnish
