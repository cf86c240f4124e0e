#include "models/layer_groups.h"

#include "core/error.h"
#include "core/glob.h"
#include "core/hash.h"
#include "core/rng_key.h"
#include "core/text.h"

namespace burnish {
namespace {

LayerTable matching(const LayerTable& layers, const std::string& pattern) {
    LayerTable found;
    for (const auto& [name, layer] : layers)
        if (matchesGlob(pattern, name))
            found[name] = layer;
    return found;
}

// Replaces each dotted part that fits no layer with the nearest that does.
std::string correctSpelling(const LayerTable& layers, const std::string& pattern) {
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
    if (const std::string last = componentOf(layers.rbegin()->first);
        componentOf(pattern) != last && (pattern.starts_with("unet") || pattern.starts_with("transformer")))
        return concat("This model's denoiser is called `", last, "`, as in `", last, ".*`.");
    const std::string guess = correctSpelling(layers, pattern);
    for (const std::string& wider : {guess, guess + ".*", "*." + guess, concat("*.", guess, ".*")})
        if (!matching(layers, wider).empty())
            return concat("Did you mean `", wider, "`?");
    return concat("The layers that can be trained have names such as `", layers.rbegin()->first, "`.");
}

LayerTable tokenEmbeddings(const Group& group, LayerTable layers) {
    std::erase_if(layers, [](const auto& entry) { return !entry.second->tokenize; });
    if (layers.empty())
        throw badInput(
            concat("Group `", group.name, "` is an embedding, but this model has no CLIP encoder to learn it."),
            "Use another method.");
    return layers;
}

LayerTable layersOf(const Group& group, const LayerTable& layers) {
    if (group.method == methods::embedding())
        return tokenEmbeddings(group, layers);
    LayerTable all;
    for (const std::string& pattern : group.match) {
        const std::string subject = concat("In group `", group.name, "`, the pattern `", pattern, "`");
        LayerTable found = matching(layers, pattern);
        if (found.empty())
            throw badInput(subject + " matches no layer.", suggestion(layers, pattern));
        if (group.isAdapter())
            std::erase_if(found, [](const auto& entry) { return !entry.second->isAdaptable(); });
        if (found.empty())
            throw badInput(subject + " matches only norms and embeddings, which cannot take an adapter.",
                           "Match linear or convolution layers, or use `method: full`.");
        all.merge(found);
    }
    return all;
}

bool continues(const Group& group, const LayerHandle& layer, const Adapter& adapter) {
    return group.isAdapter() && group.settledAlpha() == adapter.alpha &&
           group.method->shapes(group, layer.weight.tensor.sizes().vec()) == shapesOf(adapter.parts);
}

std::string describeMethod(const Group& group) {
    if (group.method == methods::embedding())
        return counted(group.vectors, "vector");
    if (group.method == methods::full())
        return "method full";
    std::string form =
        concat(group.method == methods::lora() ? "" : group.method->title + " ", "rank ", group.rank, " and alpha ",
               group.settledAlpha(), group.factor ? concat(" with factor ", *group.factor) : "");
    if (group.method == methods::dora())
        form += concat(" with `dora_axis: ", group.doraAxis == DoraAxis::Inputs ? "inputs`" : "outputs`");
    return form;
}

std::string describeMethod(const Adapter& adapter) {
    Group form = groupFor(shapesOf(adapter.parts));
    form.alpha = adapter.alpha;
    return describeMethod(form);
}

void requireHandover(const Group& earlier, const Group& later, const std::string& claim) {
    if (later.fromStep < earlier.lastStep())
        throw badInput(concat("Groups `", earlier.name, "` and `", later.name, "` both claim `", claim, "` in step ",
                              later.fromStep + 1, "."),
                       "Narrow the `match` of one of them, or separate them with `until_step` and `from_step`.");
    if (earlier.method != methods::full() && describeMethod(earlier) != describeMethod(later))
        throw badInput(concat("Group `", later.name, "` has ", describeMethod(later), ", but group `", earlier.name,
                              "` leaves an adapter of ", describeMethod(earlier), " on `", claim, "`."),
                       "Give both the same method, rank and alpha, so that the later one continues that adapter.");
}

void attachAdapter(LayerHandle& layer, const Group& group, int64_t seed) {
    const RngKey key{.seed = seed, .index = static_cast<int64_t>(hash64(layer.name))};
    layer.adapter = Adapter::create(group, layer.weight, layer.device, key.bits(Purpose::AdapterInit));
}

void requireEmbeddingContinues(const Group& group, const LayerHandle& layer) {
    if (const auto embedding = layer.embeddings.find(group.token);
        embedding != layer.embeddings.end() && embedding->second.size(0) != group.vectors)
        throw badInput(concat("Group `", group.name, "` has ", describeMethod(group), ", but the checkpoint holds ",
                              embedding->second.size(0), " for `", group.token, "`."),
                       "Give it as many, or another `token`.");
}

// Returns the fraction of the delta's norm that was retained.
double refitAdapter(LayerHandle& layer, const Group& group, NamedTensors& trained, int64_t seed) {
    if (group.isAdapter() && group.method->findPart(downSuffix) == nullptr)
        throw badInput(concat("Group `", group.name, "` has ", describeMethod(group),
                              ", which cannot continue the checkpoint's other adapter of `", layer.name, "`."),
                       "Use `lora`, `dora` or `full`. Or export the checkpoint with --merge, and train on that model.");
    for (const auto& [name, tensor] : layer.addedTensors())
        trained.erase(name);
    if (group.method == methods::full()) {
        const at::Tensor weight = layer.unfreeze().at(layer.name + ".weight");
        trained[layer.name + ".weight"] = weight.add_(layer.adapterDelta());
        layer.adapter.reset();
        return 1;
    }
    const Adapter old = layer.adapter.value();
    attachAdapter(layer, group, seed);
    const double kept = layer.adapter.value().initFrom(old, [&] { return layer.weight.values(at::kFloat); });
    trained.merge(layer.addedTensors());
    return kept;
}

} // namespace

NamedTensors MatchedGroup::attach(int64_t seed) const {
    NamedTensors tensors;
    for (const auto& [name, layer] : layers) {
        if (settings.method == methods::embedding()) {
            if (!layer->embeddings.contains(settings.token))
                layer->addEmbedding(settings.token, settings.initText.empty() ? settings.token : settings.initText,
                                    settings.vectors);
            tensors[embeddingTensor(name, settings.token)] = layer->embeddings.at(settings.token);
            continue;
        }
        if (settings.isAdapter() && !layer->adapter)
            attachAdapter(*layer, settings, seed);
        tensors.merge(settings.isAdapter() ? layer->addedTensors() : layer->unfreeze());
    }
    return tensors;
}

Shapes trainedShapes(const Group& group, const LayerHandle& layer) {
    if (group.method == methods::full())
        return shapesOf(layer.ownTensors());
    if (group.method == methods::embedding())
        return {{embeddingTensor(layer.name, group.token), {group.vectors, layer.weight.tensor.size(1)}}};
    Shapes shapes;
    for (const auto& [suffix, shape] : group.method->shapes(group, layer.weight.tensor.sizes().vec()))
        shapes[layer.name + suffix] = shape;
    return shapes;
}

Shapes MatchedGroup::shapes() const {
    Shapes shapes;
    for (const auto& [name, layer] : layers)
        shapes.merge(trainedShapes(settings, *layer));
    return shapes;
}

bool MatchedGroup::trainsAnyOf(const LayerTable& others) const {
    return std::ranges::any_of(layers, [&](const auto& layer) { return others.contains(layer.first); });
}

bool anyTrains(const std::vector<MatchedGroup>& groups, const LayerTable& layers) {
    return std::ranges::any_of(groups, [&](const MatchedGroup& group) { return group.trainsAnyOf(layers); });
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
        for (const auto& [name, layer] : matched.back().layers) {
            const std::string claim =
                group.method == methods::embedding() ? embeddingTensor(name, asciiLower(group.token)) : name;
            if (const Group* earlier = std::exchange(lastClaims[claim], &group))
                requireHandover(*earlier, group, claim);
        }
    }
    return matched;
}

void requireAdaptersContinue(const std::vector<MatchedGroup>& groups, int64_t stepsDone) {
    for (const auto& [group, layers] : groups) {
        if (group.lastStep() <= stepsDone)
            continue;
        for (const auto& [name, layer] : layers) {
            requireEmbeddingContinues(group, *layer);
            if (const auto& adapter = layer->adapter; adapter && !continues(group, *layer, *adapter))
                throw incompatible(concat("Group `", group.name, "` has ", describeMethod(group),
                                          ", but the checkpoint holds an adapter of ", describeMethod(*adapter),
                                          " on `", name, "`."));
        }
    }
}

double refitAdapters(const std::vector<MatchedGroup>& groups, NamedTensors& trained, int64_t seed) {
    double minKept = 1;
    for (const auto& [group, layers] : groups) {
        for (const auto& [name, layer] : layers) {
            requireEmbeddingContinues(group, *layer);
            if (const auto& adapter = layer->adapter; adapter && !continues(group, *layer, *adapter))
                minKept = std::min(minKept, refitAdapter(*layer, group, trained, seed));
        }
    }
    return minKept;
}

} // namespace burnish
