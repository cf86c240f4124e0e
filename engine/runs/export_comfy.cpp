#include "runs/export_comfy.h"

#include "core/text.h"
#include "runs/reworking.h"

namespace burnish {
namespace {

// A1111 divides by the norms of columns whatever the axis, and ComfyUI by those of the base's rows.
void replaceOutputDoras(Tuning& tuning, const Family& model, const Notify& notify, const StageProgress& onProgress) {
    const Tuning doras = tuning.takeAdapters(
        [&](const std::string& layer) { return axisOf(tuning.shapesOf(layer)) == DoraAxis::Outputs; });
    if (doras.alphas.empty())
        return;
    Reworked loras = rework({{doras}}, {}, model, onProgress);
    notify(concat("ComfyUI and A1111 misapply a DoRA along the outputs, so it is exported as a LoRA, which keeps ",
                  formatShare(loras.keptInAll().share()), " of its change. An export with --merge keeps all."));
    tuning.tensors.merge(loras.tuning.tensors);
    tuning.alphas.merge(loras.tuning.alphas);
}

// A1111 passes over the adapters of an OpenCLIP attention unless all four of its projections have one.
void completeAttentions(Tuning& tuning, const Family& model) {
    const Architecture architecture = model.pipeline().architecture;
    if (architecture != Architecture::Sd2 && architecture != Architecture::Sdxl)
        return;
    const std::string openClip = architecture == Architecture::Sd2 ? textName : secondTextName;
    const LayerTable layers = model.outline();
    for (const auto& [adapted, alpha] : std::map(tuning.alphas)) {
        const std::string attention = layerOf(adapted);
        if (componentOf(adapted) != openClip || !attention.ends_with(".self_attn"))
            continue;
        for (const char* projection : {".q_proj", ".k_proj", ".v_proj", ".out_proj"}) {
            const std::string layer = attention + projection;
            if (!tuning.alphas.emplace(layer, alpha).second)
                continue;
            for (const auto& [suffix, shape] :
                 adapterShapes({.rank = tuning.rankOf(adapted)}, layers.at(layer)->weight.tensor.sizes().vec()))
                tuning.tensors[layer + suffix] = LazyTensor::zeros(shape, at::kFloat);
        }
    }
}

} // namespace

Tuning forComfy(Tuning tuning, const Family& model, const Notify& notify, const StageProgress& onProgress) {
    replaceOutputDoras(tuning, model, notify, onProgress);
    completeAttentions(tuning, model);
    return tuning;
}

} // namespace burnish
