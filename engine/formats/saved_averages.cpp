#include "formats/saved_averages.h"

#include "core/text.h"
#include "formats/parameter_order.h"

namespace burnish {
namespace {

bool hasAveragePrefix(std::string_view name) {
    return firstPart(name) != name && namesAverages(firstPart(name));
}

std::string afterFirstPart(std::string_view name) {
    return unwrapped(name.substr(firstPart(name).size() + 1));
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

// The state of the object that keeps an average may have the average under a prefix of its own.
StateDict withoutKeeper(const StateDict& dict) {
    StateDict rest = dict;
    const std::vector<SavedAverages> inner = takeAverages(rest);
    return inner.empty() ? dict : inner.front().dict;
}

bool isList(const StateDict& dict) {
    for (size_t place = 0; place < dict.tensors.size(); ++place)
        if (dict.tensors[place].first != toText(place))
            return false;
    return true;
}

// Each gives the averages that it can name, and sets `doubt` if it cannot name all.
LazyTensors byOrder(const StateDict& list, const StateDict& live, std::string& doubt) {
    ParameterOrder::Shapes shapes;
    for (const auto& [place, tensor] : list.tensors)
        shapes.emplace_back(tensor.shape);
    const ParameterOrder order = tieByOrder({shapes}, live);
    doubt =
        live.tensors.empty() ? "its tensors have no names, and the file has no weights to tell them by" : order.doubt;
    LazyTensors named;
    for (size_t place = 0; place < order.names.size(); ++place)
        named.emplace(order.names[place], list.tensors[place].second);
    return named;
}

LazyTensors byName(const SavedAverages& saved, const WeightIndex& index, std::string& doubt) {
    LazyTensors named;
    std::set<std::string> strays;
    const std::string_view component = componentIn(saved.key);
    for (const auto& [name, tensor] : saved.dict.tensors) {
        if (const std::optional<std::string> weight = index.find(name, tensor.shape, component))
            named.emplace(*weight, tensor);
        else if (tensor.values() > 1) // Not a count of steps, or the decay.
            strays.insert(name);
    }
    if (!strays.empty())
        doubt = concat("no one weight has the name and shape of ", firstFew(strays));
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

std::vector<SavedAverages> takeAverages(StateDict& dict) {
    std::map<std::string, StateDict> byPrefix;
    decltype(dict.tensors) live;
    for (auto& [name, tensor] : dict.tensors) {
        if (hasAveragePrefix(name))
            byPrefix[std::string(firstPart(name))].tensors.emplace_back(afterFirstPart(name), std::move(tensor));
        else
            live.emplace_back(name, std::move(tensor));
    }
    dict.tensors = std::move(live);
    if (!byPrefix.empty())
        unwrapOnlineModel(dict);
    std::vector<SavedAverages> taken;
    taken.reserve(byPrefix.size());
    for (auto& [prefix, averages] : byPrefix)
        taken.push_back({prefix, std::move(averages)});
    return taken;
}

std::vector<SavedAverages> findAverages(const SavedValue& saved) {
    std::vector<SavedAverages> found;
    for (const SavedValue& child : saved.children) {
        std::vector<SavedAverages> inner = findAverages(child);
        if (inner.empty() && child.isDict() && namesAverages(child.key))
            inner.push_back({child.key, findStateDict(child)});
        for (SavedAverages& averages : inner) {
            if (namesAverages(child.key))
                averages.key = child.key;
            if (!averages.dict.tensors.empty())
                found.push_back(std::move(averages));
        }
    }
    return found;
}

LazyTensors nameAverages(const std::vector<SavedAverages>& all, const StateDict& live,
                         std::vector<std::string>& notes) {
    constexpr size_t maxSets = 8;
    const LazyTensors weights(live.tensors.begin(), live.tensors.end());
    const WeightIndex index(weights);
    LazyTensors averages;
    for (const SavedAverages& outer : std::span(all).first(std::min(all.size(), maxSets))) {
        const SavedAverages saved{outer.key, withoutKeeper(outer.dict)};
        std::string doubt;
        LazyTensors named;
        if (isList(saved.dict))
            named = byOrder(saved.dict, live, doubt);
        else
            named = weights.empty() ? byOwnNames(saved.dict) : byName(saved, index, doubt);
        if (std::ranges::any_of(named, [&](const auto& each) { return averages.contains(each.first); }))
            doubt = "another average of the same weights comes before it";
        else
            averages.merge(named);
        if (!doubt.empty())
            notes.push_back(concat("EMA weights in ", firstFew({saved.key}), " were passed over: ", doubt, "."));
    }
    if (all.size() > maxSets)
        notes.push_back(concat("Only the first ", maxSets, " sets of EMA weights were looked at."));
    return averages;
}

} // namespace burnish
