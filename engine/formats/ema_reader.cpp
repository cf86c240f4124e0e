#include "formats/ema_reader.h"

#include "core/text.h"
#include "formats/parameter_matching.h"

namespace burnish {
namespace {

bool hasEmaPrefix(std::string_view name) {
    return firstPart(name) != name && isEmaKey(firstPart(name));
}

std::string afterFirstPart(std::string_view name) {
    return stripWrapperPrefixes(name.substr(firstPart(name).size() + 1));
}

// ema-pytorch keeps the live model beside the average, with a few counters.
void unwrapOnlineModel(StateDict& dict) {
    decltype(dict.tensors) online;
    for (const auto& [name, tensor] : dict.tensors) {
        if (name.starts_with("online_model."))
            online.emplace_back(afterFirstPart(name), tensor);
        else if (tensor.values() > 1)
            return;
    }
    dict = {.tensors = std::move(online)};
}

// An EMA wrapper's state dict may hold the averaged weights under a prefix of its own.
StateDict unwrapEma(const StateDict& dict) {
    StateDict rest = dict;
    const std::vector<EmaWeights> inner = extractEma(rest);
    return inner.empty() ? dict : inner.front().dict;
}

bool isList(const StateDict& dict) {
    for (size_t position = 0; position < dict.tensors.size(); ++position)
        if (dict.tensors[position].first != toText(position))
            return false;
    return true;
}

// Each returns the EMA tensors that it can name, and gives a reason if it cannot name all.
LazyTensors byOrder(const StateDict& list, const StateDict& live, std::string& ambiguity) {
    ParameterMatch::Shapes shapes;
    for (const auto& [position, tensor] : list.tensors)
        shapes.emplace_back(tensor.shape);
    const ParameterMatch order = matchByOrder({shapes}, live);
    ambiguity = live.tensors.empty() ? "its tensors have no names, and the file has no weights to match them with"
                                     : order.ambiguity;
    LazyTensors named;
    for (size_t position = 0; position < order.names.size(); ++position)
        named.emplace(order.names[position], list.tensors[position].second);
    return named;
}

LazyTensors byName(const EmaWeights& saved, const WeightIndex& index, std::string& ambiguity) {
    LazyTensors named;
    std::set<std::string> unmatched;
    const std::string_view component = componentIn(saved.key);
    for (const auto& [name, tensor] : saved.dict.tensors) {
        if (const std::optional<std::string> weight = index.find(name, tensor.shape, component))
            named.emplace(*weight, tensor);
        else if (tensor.values() > 1) // Skips scalars, such as the step count and the decay.
            unmatched.insert(name);
    }
    if (!unmatched.empty())
        ambiguity = concat("no single weight has the name and shape of ", formatNames(unmatched));
    return named;
}

LazyTensors byOwnNames(const StateDict& dict) {
    LazyTensors named;
    for (const auto& [name, tensor] : dict.tensors)
        if (firstPart(name) != name || tensor.values() > 1)
            named.emplace(name, tensor);
    return named;
}

} // namespace

std::vector<EmaWeights> extractEma(StateDict& dict) {
    std::map<std::string, StateDict> byPrefix;
    decltype(dict.tensors) live;
    for (auto& [name, tensor] : dict.tensors) {
        if (hasEmaPrefix(name))
            byPrefix[std::string(firstPart(name))].tensors.emplace_back(afterFirstPart(name), std::move(tensor));
        else
            live.emplace_back(name, std::move(tensor));
    }
    dict.tensors = std::move(live);
    if (!byPrefix.empty())
        unwrapOnlineModel(dict);
    std::vector<EmaWeights> taken;
    taken.reserve(byPrefix.size());
    for (auto& [prefix, averages] : byPrefix)
        taken.push_back({prefix, std::move(averages)});
    return taken;
}

std::vector<EmaWeights> findEma(const SavedValue& saved) {
    std::vector<EmaWeights> found;
    for (const SavedValue& child : saved.children) {
        std::vector<EmaWeights> inner = findEma(child);
        if (inner.empty() && child.isDict() && isEmaKey(child.key))
            inner.push_back({child.key, findStateDict(child)});
        for (EmaWeights& averages : inner) {
            if (isEmaKey(child.key))
                averages.key = child.key;
            if (!averages.dict.tensors.empty())
                found.push_back(std::move(averages));
        }
    }
    return found;
}

LazyTensors matchEmaToWeights(const std::vector<EmaWeights>& all, const StateDict& live,
                              std::vector<std::string>& notes) {
    constexpr size_t maxSets = 8;
    const LazyTensors weights(live.tensors.begin(), live.tensors.end());
    const WeightIndex index(weights);
    LazyTensors averages;
    for (const EmaWeights& outer : std::span(all).first(std::min(all.size(), maxSets))) {
        const EmaWeights saved{outer.key, unwrapEma(outer.dict)};
        std::string ambiguity;
        LazyTensors named;
        if (isList(saved.dict))
            named = byOrder(saved.dict, live, ambiguity);
        else
            named = weights.empty() ? byOwnNames(saved.dict) : byName(saved, index, ambiguity);
        if (std::ranges::any_of(named, [&](const auto& each) { return averages.contains(each.first); }))
            ambiguity = "another EMA of the same weights comes before it";
        else
            averages.merge(named);
        if (!ambiguity.empty())
            notes.push_back(concat("EMA weights in ", formatNames({saved.key}), " were skipped: ", ambiguity, "."));
    }
    if (all.size() > maxSets)
        notes.push_back(concat("Only the first ", maxSets, " sets of EMA weights were read."));
    return averages;
}

} // namespace burnish
