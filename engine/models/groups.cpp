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
    if (pattern.starts_with("vae"))
        return "The VAE cannot be trained. Match layers of the other networks.";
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

bool continues(const Group& group, int64_t rank, double alpha) {
    return group.method == Method::Lora && group.rank == rank && group.settledAlpha() == alpha;
}

std::string describeAdapter(int64_t rank, double alpha) {
    return concat("rank ", rank, " and alpha ", alpha);
}

std::string describeMethod(const Group& group) {
    return group.method == Method::Full ? "method full" : describeAdapter(group.rank, group.settledAlpha());
}

void requireHandover(const Group& earlier, const Group& later, const std::string& layer) {
    if (later.fromStep < earlier.lastStep())
        throw badInput(concat("Groups `", earlier.name, "` and `", later.name, "` both claim `", layer, "` in step ",
                              later.fromStep + 1, "."),
                       "Narrow the `match` of one of them, or part them with `until_step` and `from_step`.");
    if (earlier.method == Method::Lora && !continues(later, earlier.rank, earlier.settledAlpha()))
        throw badInput(concat("Group `", later.name, "` has ", describeMethod(later), ", but group `", earlier.name,
                              "` leaves an adapter of ", describeMethod(earlier), " on `", layer, "`."),
                       "Give both the same method, rank and alpha, so that the later one continues that adapter.");
}

void attachAdapter(LayerHandle& layer, const Group& group, int64_t seed) {
    const Draw draw{.seed = seed, .place = static_cast<int64_t>(hash64(layer.name))};
    layer.adapt(group.rank, group.settledAlpha(), draw.bits(Purpose::AdapterStart));
}

} // namespace

NamedTensors MatchedGroup::attach(int64_t seed) const {
    NamedTensors tensors;
    for (const auto& [name, layer] : layers) {
        if (settings.method == Method::Lora && !layer->adapter)
            attachAdapter(*layer, settings, seed);
        tensors.merge(settings.method == Method::Lora ? layer->adapterTensors() : layer->thaw());
    }
    return tensors;
}

Shapes MatchedGroup::shapes() const {
    Shapes shapes;
    for (const auto& [name, layer] : layers) {
        if (settings.method == Method::Lora)
            std::tie(shapes[name + downSuffix], shapes[name + upSuffix]) = layer->adapterShapes(settings.rank);
        else
            shapes.merge(shapesOf(layer->ownTensors()));
    }
    return shapes;
}

Shapes shapesOf(const std::vector<MatchedGroup>& groups) {
    Shapes shapes;
    for (const MatchedGroup& group : groups)
        shapes.merge(group.shapes());
    return shapes;
}

std::vector<MatchedGroup> matchGroups(std::vector<Group> groups, const LayerTable& layers) {
    std::ranges::sort(groups, {}, [](const Group& group) { return std::tie(group.fromStep, group.name); });
    std::map<std::string, const Group*> lastClaims;
    std::vector<MatchedGroup> matched;
    for (const Group& group : groups) {
        matched.push_back({group, layersOf(group, layers)});
        for (const auto& [name, layer] : matched.back().layers)
            if (const Group* earlier = std::exchange(lastClaims[name], &group))
                requireHandover(*earlier, group, name);
    }
    return matched;
}

void requireAdaptersContinue(const std::vector<MatchedGroup>& groups, int64_t stepsDone) {
    for (const auto& [group, layers] : groups)
        for (const auto& [name, layer] : layers)
            if (const auto& adapter = layer->adapter;
                adapter && group.lastStep() > stepsDone && !continues(group, adapter->rank(), adapter->alpha))
                throw misfit(concat("Group `", group.name, "` has ", describeMethod(group),
                                    ", but the checkpoint holds an adapter of ",
                                    describeAdapter(adapter->rank(), adapter->alpha), " on `", name, "`."));
}

double refitAdapters(const std::vector<MatchedGroup>& groups, NamedTensors& trained, int64_t seed) {
    double leastKept = 1;
    for (const auto& [group, layers] : groups) {
        for (const auto& [name, layer] : layers) {
            if (!layer->adapter || continues(group, layer->adapter->rank(), layer->adapter->alpha))
                continue;
            const LoraAdapter old = *std::exchange(layer->adapter, std::nullopt);
            trained.erase(name + downSuffix);
            trained.erase(name + upSuffix);
            if (group.method == Method::Full) {
                trained[name + ".weight"] = layer->thaw().at(name + ".weight").add_(old.effect());
            } else {
                attachAdapter(*layer, group, seed);
                leastKept = std::min(leastKept, layer->adapter->imitate(old));
                trained.merge(layer->adapterTensors());
            }
        }
    }
    return leastKept;
}

} // namespace burnish
