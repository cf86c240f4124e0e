#include "models/files/fused_adapters.h"

#include "core/text.h"
#include "models/files/adapter_key.h"

#include <ATen/ATen.h>
#include <numeric>

namespace burnish {
namespace {

struct Lora {
    LazyTensor down;
    LazyTensor up;
    double alpha = 1;

    int64_t rank() const { return down.shape[0]; }
    double scale() const { return alpha / static_cast<double>(rank()); }
};

std::optional<Lora> extractLora(WeightDelta& delta, const std::string& layer) {
    const auto alpha = delta.alphas.extract(layer);
    if (!alpha)
        return std::nullopt;
    return Lora{delta.tensors.extract(layer + downSuffix).mapped(), delta.tensors.extract(layer + upSuffix).mapped(),
                alpha.mapped()};
}

LazyTensor times(double factor, LazyTensor tensor) {
    if (factor != 1)
        tensor.read = [=, read = tensor.read] { return read().mul_(factor); };
    return tensor;
}

// A layer without an adapter gets one of zeros, since other tools expect the same rank for each.
Lora fuse(const std::vector<std::optional<Lora>>& members, const FusedLayer& module) {
    const Lora first = std::ranges::find_if(members, &std::optional<Lora>::has_value)->value();
    const at::Tensor firstDown = first.down.read();
    std::vector<LazyTensor> downs;
    std::vector<LazyTensor> ups;
    bool sharesDown = true;
    for (const std::optional<Lora>& member : members) {
        const int64_t rows = module.rows.at(ups.size());
        downs.push_back(member ? member->down : LazyTensor::zeros(first.down.shape, first.down.type));
        ups.push_back(member ? times(member->scale() / first.scale(), member->up)
                             : LazyTensor::zeros({rows, first.rank()}, first.up.type));
        sharesDown = sharesDown && member && bytesOf(member->down.read()) == bytesOf(firstDown);
    }
    if (sharesDown)
        return {first.down, catRows(ups), first.alpha};
    const LazyTensor down = catRows(downs);
    return {down, blockDiagonal(ups),
            first.alpha * static_cast<double>(down.shape[0]) / static_cast<double>(first.rank())};
}

// Whether it is a LoRA in which each layer has an equal run of the ranks to itself (a block-diagonal up matrix).
bool isBlockDiagonal(const LazyTensors& tensors, const FusedLayer& module) {
    const auto members = static_cast<int64_t>(module.members.size());
    const auto up = tensors.find(upSuffix);
    if (members == 1 || up == tensors.end() || up->second.shape.size() != 2 || up->second.shape[1] % members != 0 ||
        !tensors.contains(downSuffix) || tensors.contains(magnitudeSuffix) || tensors.contains(loraBiasSuffix))
        return false;
    int64_t inside = 0;
    for (int64_t member = 0; member < members; ++member)
        inside += module.rowsOf(member, up->second).read().chunk(members, 1)[member].count_nonzero().item<int64_t>();
    return inside > 0 && inside == up->second.read().count_nonzero().item<int64_t>();
}

bool hasInputMagnitudes(const LazyTensors& tensors) {
    return tensors.contains(magnitudeSuffix) &&
           axisOf({{magnitudeSuffix, tensors.at(magnitudeSuffix).shape}}) == DoraAxis::Inputs;
}

bool hasRowPerOutput(const std::string& suffix) {
    return isAdapterTensor(suffix) ? adapterPartOf(suffix)->hasRowPerOutput : suffix != alphaSuffix;
}

bool spansRows(Method method) {
    return method != nullptr && std::ranges::none_of(method->parts, &AdapterPart::hasRowPerOutput);
}

LazyTensors memberOf(const LazyTensors& tensors, const FusedLayer& module, size_t member) {
    LazyTensors own = tensors;
    for (auto& [suffix, tensor] : own)
        if (hasRowPerOutput(suffix))
            tensor = module.rowsOf(member, tensor);
    if (tensors.contains(magnitudeSuffix) && !hasInputMagnitudes(tensors))
        own[magnitudeSuffix] = module.rowsOf(member, own[magnitudeSuffix]);
    return own;
}

LazyTensors withOwnRanks(LazyTensors lora, int64_t member, int64_t members) {
    lora[downSuffix] = lora[downSuffix].part(member, members);
    lora[upSuffix] = lora[upSuffix].transposed().part(member, members).transposed();
    if (const auto alpha = lora.find(alphaSuffix); alpha != lora.end())
        alpha->second = LazyTensor::of(alpha->second.read().to(at::kDouble) / members, alpha->second.file);
    if (!lora[downSuffix].read().any().item<bool>())
        for (const char* suffix : {downSuffix, upSuffix, alphaSuffix})
            lora.erase(suffix);
    return lora;
}

} // namespace

std::vector<FusedLayer> fusedLayersOf(const Pipeline& pipeline) {
    const auto fusedLayers = pipeline.family->denoiser().adapterNames.fusedLayers;
    return fusedLayers != nullptr ? fusedLayers(pipeline.denoiserConfig()) : std::vector<FusedLayer>();
}

bool hasOnlyLoras(const WeightDelta& delta, const std::string& component) {
    return std::ranges::all_of(delta.alphas, [&](const auto& each) {
        return componentOf(each.first) != component || delta.methodOf(each.first) == methods::lora();
    });
}

WeightDelta withAlphasFolded(WeightDelta delta, const std::string& component) {
    for (auto& [layer, alpha] : delta.alphas) {
        if (componentOf(layer) != component)
            continue;
        const auto rank = static_cast<double>(delta.rankOf(layer));
        LazyTensor& up = delta.tensors.at(layer + upSuffix);
        up = times(std::exchange(alpha, rank) / rank, up);
    }
    return delta;
}

WeightDelta withOriginalNames(WeightDelta delta, const Pipeline& base) {
    const std::string prefix = base.family->denoiser().name + ".";
    for (const FusedLayer& module : fusedLayersOf(base)) {
        const std::string layer = prefix + module.members.front();
        const WeightDelta own = delta.extractAdapter(layer);
        if (own.alphas.empty())
            continue;
        if (module.swapsHalves && spansRows(own.methodOf(layer)))
            throw badInput(concat("ComfyUI has the rows of `", layer, "` in another order, which a ",
                                  own.methodOf(layer)->title, " cannot take."),
                           "Export it with --merge, or make a LoRA of it with `burnish resize`.");
        delta.tensors.merge(prefixed(prefix + module.originalName, memberOf(own.partsOf(layer), module, 0)));
        delta.alphas[prefix + module.originalName] = own.alphas.at(layer);
    }
    return delta;
}

WeightDelta withFusedLoras(WeightDelta delta, const Pipeline& base) {
    const std::string& denoiser = base.family->denoiser().name;
    if (!hasOnlyLoras(delta, denoiser))
        return delta;
    for (const FusedLayer& module : fusedLayersOf(base)) {
        std::vector<std::optional<Lora>> members;
        std::ranges::transform(module.members, std::back_inserter(members), [&](const std::string& path) {
            return extractLora(delta, concat(denoiser, ".", path));
        });
        if (std::ranges::none_of(members, &std::optional<Lora>::has_value))
            continue;
        const Lora lora = members.size() > 1 ? fuse(members, module) : members.front().value();
        const std::string layer = concat(unetName, ".", module.originalName); // To kohya, every denoiser is a UNet.
        delta.tensors[layer + downSuffix] = lora.down;
        delta.tensors[layer + upSuffix] = module.swapsHalves ? module.rowsOf(0, lora.up) : lora.up;
        delta.alphas[layer] = lora.alpha;
    }
    return delta;
}

int64_t countFusingZeros(const Shapes& loras, const Pipeline& base) {
    if (base.family->denoiser().adapterNames.layout != AdapterLayout::Kohya)
        return 0;
    int64_t zeros = 0;
    for (const FusedLayer& module : fusedLayersOf(base)) {
        const int64_t members = std::ssize(module.members);
        const int64_t rows = std::reduce(module.rows.begin(), module.rows.end());
        int64_t own = 0;
        Shape down;
        for (const std::string& path : module.members) {
            if (const std::string layer = concat(base.family->denoiser().name, ".", path);
                loras.contains(layer + downSuffix)) {
                down = loras.at(layer + downSuffix);
                own += countValues(Shapes{{downSuffix, down}, {upSuffix, loras.at(layer + upSuffix)}});
            }
        }
        if (members > 1 && own > 0)
            zeros += members * down[0] * (down[1] + rows) - own;
    }
    return zeros;
}

LazyTensors fusedDifferences(LazyTensors differences, const Family& model) {
    const std::string prefix = model.pipeline().family->denoiser().name + ".";
    const LayerTable layers = model.metaLayers();
    for (const FusedLayer& module : fusedLayersOf(model.pipeline())) {
        for (const char* suffix : {".weight", ".bias"}) {
            const auto isChanged = [&](const std::string& path) {
                return differences.contains(concat(prefix, path, suffix));
            };
            if (std::ranges::none_of(module.members, isChanged))
                continue;
            std::vector<LazyTensor> parts;
            for (const std::string& path : module.members) {
                const std::string name = concat(prefix, path, suffix);
                const Shape shape = layers.at(prefix + path)->ownTensors().at(name).sizes().vec();
                const auto own = differences.extract(name);
                parts.push_back(own ? own.mapped() : LazyTensor::zeros(shape, at::kHalf));
            }
            differences[concat(unetName, ".", module.originalName, suffix)] = module.joined(parts);
        }
    }
    return differences;
}

LazyTensors withRowsPadded(LazyTensors tensors, int64_t rows) {
    for (auto& [suffix, tensor] : tensors) {
        if (!hasRowPerOutput(suffix) || tensor.shape.empty() || tensor.shape[0] >= rows)
            continue;
        Shape missing = tensor.shape;
        missing[0] = rows - tensor.shape[0];
        tensor = catRows({tensor, LazyTensor::zeros(missing, tensor.type)});
    }
    return tensors;
}

void requireRows(const LazyTensors& tensors, const FusedLayer& module, int64_t rows) {
    for (const auto& [suffix, tensor] : tensors)
        if (hasRowPerOutput(suffix) && !tensor.shape.empty() && tensor.shape[0] != rows)
            throw misfit(tensor.file, concat("`", module.originalName, "` has ", tensor.shape[0],
                                             " outputs in the file, and ", rows, " in the model"));
}

// A LoKr's w1, and the norm of a column, span the rows of all the members.
bool isSeparable(const LazyTensors& tensors, const FusedLayer& module) {
    LazyTensors parts = tensors;
    std::erase_if(parts,
                  [](const auto& each) { return !isAdapterTensor(each.first) || each.first == magnitudeSuffix; });
    if (spansRows(findMethod(parts)))
        return module.members.size() == 1 && !module.swapsHalves;
    return module.members.size() == 1 || !hasInputMagnitudes(tensors);
}

LazyTensors unfused(const LazyTensors& tensors, const FusedLayer& module) {
    const bool hasOwnRanks = isBlockDiagonal(tensors, module);
    LazyTensors result;
    for (int64_t member = 0; member < std::ssize(module.members); ++member) {
        const LazyTensors own = memberOf(tensors, module, member);
        result.merge(prefixed(module.members[member],
                              hasOwnRanks ? withOwnRanks(own, member, std::ssize(module.members)) : own));
    }
    return result;
}

} // namespace burnish
