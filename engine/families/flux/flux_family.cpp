#include "families/flux/flux_family.h"

#include "core/text.h"
#include "models/files/name_table.h"

namespace burnish {

bool holdsFluxTransformer(const TensorFile& file, const ComponentSpec& transformer) {
    const auto has = [&](const char* name) { return hasTensor(file, transformer, name); };
    return (has("img_in.weight") && has("single_blocks.0.linear1.weight") && has("time_in.in_layer.weight")) ||
           (has("x_embedder.weight") && has("single_transformer_blocks.0.attn.norm_q.weight"));
}

nlohmann::json inferFluxTransformer(const WeightFiles& weights, const FluxVersion& version) {
    const Shape input = shapeOf(weights, "x_embedder");
    const int64_t headDim = shapeOf(weights, "transformer_blocks.0.attn.norm_q", 1)[0];
    return {{"in_channels", input[1]},
            {"attention_head_dim", headDim},
            {"num_attention_heads", input[0] / headDim},
            {"num_layers", countModules(weights.tensors, "transformer_blocks")},
            {"num_single_layers", countModules(weights.tensors, "single_transformer_blocks")},
            {"joint_attention_dim", shapeOf(weights, "context_embedder")[1]},
            {"guidance_embeds", hasModule(weights.tensors, concat(version.timeEmbedder, ".guidance_embedder"))}};
}

void readFluxSchedule(Pipeline& pipeline, const TensorFile& file, bool shiftsBySize) {
    if (const WeightFiles weights = pipeline.parts.at(transformerName).open();
        shapeOf(weights, "x_embedder")[1] != shapeOf(weights, "proj_out")[0])
        throw badInput(
            concat(file.path, " takes a second image, as FLUX.1 Fill, Canny and Depth do, so Burnish cannot train it."),
            "Choose the text-to-image model that it goes with.");
    const nlohmann::json published{{"_class_name", "FlowMatchEulerDiscreteScheduler"},
                                   {"shift", shiftsBySize ? 3 : 1},
                                   {"use_dynamic_shifting", shiftsBySize}};
    pipeline.scheduler = storedConfig(file, "scheduler").value_or(ConfigFile(file.path, published));
}

} // namespace burnish
