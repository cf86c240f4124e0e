#include "interop/export_comfy.h"

#include "core/text.h"
#include "interop/merge.h"

namespace burnish {
namespace {

// A1111 divides by the norms of columns whatever the axis, and ComfyUI by those of the base's rows.
void replaceOutputDoras(WeightDelta& delta, const Family& model, const Notify& notify,
                        const StageProgress& onProgress) {
    const WeightDelta doras = delta.takeAdapters(
        [&](const std::string& layer) { return axisOf(delta.shapesOf(layer)) == DoraAxis::Outputs; });
    if (doras.alphas.empty())
        return;
    MergeResult loras = mergeDeltas({{doras}}, {}, model, onProgress);
    notify(concat("ComfyUI and A1111 misapply a DoRA along the outputs, so it is exported as a LoRA, which keeps ",
                  formatShare(loras.keptInAll().share()), " of its change. An export with --merge keeps all."));
    delta.tensors.merge(loras.delta.tensors);
    delta.alphas.merge(loras.delta.alphas);
}

// A1111 passes over the adapters of an OpenCLIP attention unless all four of its projections have one.
void completeAttentions(WeightDelta& delta, const Family& model) {
    const auto needsWhole = [&](const std::string& layer) {
        return model.pipeline().spec(componentOf(layer)).adapterNames.needsWholeAttention;
    };
    const LayerTable layers = model.outline();
    for (const auto& [adapted, alpha] : std::map(delta.alphas)) {
        const std::string attention = layerOf(adapted);
        if (!needsWhole(adapted) || !attention.ends_with(".self_attn"))
            continue;
        for (const char* projection : {".q_proj", ".k_proj", ".v_proj", ".out_proj"}) {
            const std::string layer = attention + projection;
            if (!delta.alphas.emplace(layer, alpha).second)
                continue;
            for (const auto& [suffix, shape] : methods::lora()->shapes({.rank = delta.rankOf(adapted)},
                                                                       layers.at(layer)->weight.tensor.sizes().vec()))
                delta.tensors[layer + suffix] = LazyTensor::zeros(shape, at::kFloat);
        }
    }
}

} // namespace

WeightDelta forComfy(WeightDelta delta, const Family& model, const Notify& notify, const StageProgress& onProgress) {
    replaceOutputDoras(delta, model, notify, onProgress);
    completeAttentions(delta, model);
    return delta;
}

} // namespace burnish
