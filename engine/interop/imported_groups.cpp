#include "interop/imported_groups.h"

#include "core/glob.h"
#include "core/text.h"

#include <ranges>
#include <set>

namespace burnish {
namespace {

// Globs that match the layer, the most general first.
std::vector<std::string> candidatePatterns(const std::string& layer) {
    const std::vector<std::string> parts = split(layer, '.');
    const auto from = [&](size_t first, size_t last) {
        return join(std::span(parts).subspan(first, last - first), ".");
    };
    std::vector patterns{parts[0] + ".*"};
    for (size_t part = 1; part + 1 < parts.size(); ++part)
        if (parts[part].find_first_not_of("0123456789") != std::string::npos)
            patterns.push_back(concat(parts[0], part > 1 ? ".*." : ".", parts[part], ".*"));
    for (size_t first = parts.size() - 1; first > 1; --first)
        patterns.push_back(concat(parts[0], ".*.", from(first, parts.size())));
    for (size_t last = 2; last < parts.size(); ++last)
        patterns.push_back(from(0, last) + ".*");
    patterns.push_back(layer);
    return patterns;
}

std::vector<std::string> patternsFor(const std::set<std::string>& wanted, Method method, const LayerTable& layers) {
    const auto takesOnlyWanted = [&](const std::string& pattern) {
        return std::ranges::all_of(layers, [&](const auto& each) {
            return wanted.contains(each.first) || (method != methods::full() && !each.second->isAdaptable()) ||
                   !matchesGlob(pattern, each.first);
        });
    };
    std::vector<std::string> chosen;
    for (const std::string& layer : wanted) {
        if (std::ranges::any_of(chosen, [&](const std::string& pattern) { return matchesGlob(pattern, layer); }))
            continue;
        const std::vector<std::string> patterns = candidatePatterns(layer);
        chosen.push_back(*std::ranges::find_if(patterns, takesOnlyWanted));
    }
    return chosen;
}

double defaultLearningRate(Method method, const std::vector<Group>& defaults) {
    const auto same = std::ranges::find(defaults, method, &Group::method);
    if (same != defaults.end())
        return same->learningRate;
    return method == methods::full() ? 1e-5 : 1e-4;
}

} // namespace

std::vector<Group> groupsFor(const ImportedState& imported, const LayerTable& layers,
                             const std::vector<Group>& defaults) {
    std::vector<std::pair<Group, std::set<std::string>>> kinds;
    for (const std::string& tensor : imported.state.weights | std::views::keys) {
        const std::string layer = layerOf(tensor);
        if (!imported.rates.empty() && !imported.rates.contains(layer))
            continue; // It had been changed, but was no longer in training.
        Group kind = imported.adapters.contains(layer) ? imported.adapters.at(layer) : Group{.method = methods::full()};
        kind.name = componentOf(layer);
        if (isEmbeddingTensor(tensor))
            kind = {.name = "word",
                    .method = methods::embedding(),
                    .token = tokenOf(tensor),
                    .vectors = imported.state.weights.at(tensor).shape.front()};
        kind.learningRate =
            imported.rates.empty() ? defaultLearningRate(kind.method, defaults) : imported.rates.at(layer);
        const auto same = std::ranges::find(kinds, kind, &decltype(kinds)::value_type::first);
        (same == kinds.end() ? kinds.emplace_back(kind, std::set<std::string>()) : *same).second.insert(layer);
    }
    std::vector<Group> groups;
    std::map<std::string, int64_t> counts;
    for (auto& [group, members] : kinds) {
        if (const int64_t number = ++counts[group.name]; number > 1)
            group.name += concat("-", number);
        if (group.method != methods::embedding())
            group.match = patternsFor(members, group.method, layers);
        groups.push_back(group);
    }
    return groups;
}

} // namespace burnish
