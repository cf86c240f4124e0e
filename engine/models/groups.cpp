#include "models/groups.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/seeds.h"
#include "core/text.h"

#include <fnmatch.h>

namespace burnish {
namespace {

LayerTable matching(const LayerTable& layers, const std::string& pattern) {
    LayerTable found;
    for (const auto& [name, layer] : layers)
        if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0)
            found[name] = layer;
    return found;
}

// Replaces each dotted part that fits no layer with the nearest that does.
std::string respelt(const LayerTable& layers, const std::string& pattern) {
    std::vector<std::string> known;
    for (const auto& [name, layer] : layers)
        std::ranges::copy(split(name, '.'), std::back_inserter(known));
    std::vector<std::string> parts = split(pattern, '.');
    for (std::string& part : parts)
        if (matching(layers, concat("*", part, "*")).empty())
            part = nearest(part, known);
    return join(parts, ".");
}

std::string suggestion(const LayerTable& layers, const std::string& pattern) {
    const std::string guess = respelt(layers, pattern);
    for (const std::string& wider : {guess, guess + ".*", "*." + guess, concat("*.", guess, ".*")})
        if (!matching(layers, wider).empty())
            return concat("Did you mean `", wider, "`?");
    return concat("The layers that can be trained have names such as `", layers.rbegin()->first, "`.");
}

LayerTable layersOf(const Group& group, const LayerTable& layers) {
    LayerTable all;
    for (const std::string& pattern : group.match) {
        const std::string subject = concat("In group `", group.name, "`, the pattern `", pattern, "`");
        LayerTable found = matching(layers, pattern);
        if (found.empty())
            throw badInput(subject + " matches no layer.", suggestion(layers, pattern));
        if (group.method == Method::Lora)
            std::erase_if(found, [](const auto& entry) { return !entry.second->isAdaptable(); });
        if (found.empty())
            throw badInput(subject + " matches only norms and embeddings, which cannot take an adapter.",
                           "Match linear or convolution layers, or use `method: full`.");
        all.merge(found);
    }
    return all;
}

} // namespace

std::vector<TrainedGroup> attachGroups(const std::vector<Group>& groups, const LayerTable& layers, int64_t seed) {
    std::map<std::string, std::string> claims;
    std::vector<TrainedGroup> attached;
    for (const Group& group : groups) {
        TrainedGroup& trained = attached.emplace_back(TrainedGroup{group.name, group.learningRate, {}});
        for (const auto& [name, layer] : layersOf(group, layers)) {
            if (const auto [claim, isNew] = claims.emplace(name, group.name); !isNew)
                throw badInput(concat("Groups `", claim->second, "` and `", group.name, "` both claim `", name, "`."),
                               "Narrow the `match` of one of them.");
            if (group.method == Method::Lora) {
                const Draw draw{.seed = seed, .place = static_cast<int64_t>(hash64(name))};
                layer->adapt(group.rank, group.alpha.value_or(static_cast<double>(group.rank)),
                             draw.bits(Purpose::AdapterStart));
            }
            trained.tensors.merge(group.method == Method::Lora ? layer->adapterTensors() : layer->ownTensors());
        }
        for (const auto& [name, tensor] : trained.tensors)
            tensor.set_requires_grad(true);
    }
    return attached;
}

NamedTensors tensorsOf(const std::vector<TrainedGroup>& groups) {
    NamedTensors all;
    for (const TrainedGroup& group : groups)
        all.insert(group.tensors.begin(), group.tensors.end());
    return all;
}

} // namespace burnish
