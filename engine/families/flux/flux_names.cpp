#include "families/flux/flux_names.h"

#include "core/text.h"
#include "models/files/name_table.h"

namespace burnish {
namespace {

using Modules = std::vector<FusedLayer>;

Modules outerModules(const FluxVersion& version) {
    Modules modules{{"img_in", {"x_embedder"}},
                    {"txt_in", {"context_embedder"}},
                    {"final_layer.adaLN_modulation.1", {"norm_out.linear"}, true},
                    {"final_layer.linear", {"proj_out"}}};
    const std::string embedderPrefix = concat(version.timeEmbedder, ".");
    for (const auto& [originalPart, diffusersPart] :
         {std::pair{"time_in", "timestep"}, {"guidance_in", "guidance"}, {"vector_in", "text"}}) {
        modules.push_back(
            {concat(originalPart, ".in_layer"), {concat(embedderPrefix, diffusersPart, "_embedder.linear_1")}});
        modules.push_back(
            {concat(originalPart, ".out_layer"), {concat(embedderPrefix, diffusersPart, "_embedder.linear_2")}});
    }
    for (const std::string shared :
         {"double_stream_modulation_img", "double_stream_modulation_txt", "single_stream_modulation"})
        modules.push_back({shared + ".lin", {shared + ".linear"}});
    return modules;
}

Modules doubleBlock(const FluxVersion& version) {
    const std::string mlpIn = concat(".", version.mlpIn);
    const std::string mlpOut = concat(".", version.mlpOut);
    return {{"img_mod.lin", {"norm1.linear"}},
            {"img_attn.qkv", {"attn.to_q", "attn.to_k", "attn.to_v"}},
            {"img_attn.norm.query_norm", {"attn.norm_q"}},
            {"img_attn.norm.key_norm", {"attn.norm_k"}},
            {"img_attn.proj", {"attn.to_out.0"}},
            {"img_mlp.0", {"ff" + mlpIn}},
            {"img_mlp.2", {"ff" + mlpOut}},
            {"txt_mod.lin", {"norm1_context.linear"}},
            {"txt_attn.qkv", {"attn.add_q_proj", "attn.add_k_proj", "attn.add_v_proj"}},
            {"txt_attn.norm.query_norm", {"attn.norm_added_q"}},
            {"txt_attn.norm.key_norm", {"attn.norm_added_k"}},
            {"txt_attn.proj", {"attn.to_add_out"}},
            {"txt_mlp.0", {"ff_context" + mlpIn}},
            {"txt_mlp.2", {"ff_context" + mlpOut}}};
}

Modules singleBlock(const FluxVersion& version) {
    using Names = std::vector<std::string>;
    return {{"modulation.lin", {"norm.linear"}},
            {"linear1", version.fusesSingleBlocks ? Names{"attn.to_qkv_mlp_proj"}
                                                  : Names{"attn.to_q", "attn.to_k", "attn.to_v", "proj_mlp"}},
            {"norm.query_norm", {"attn.norm_q"}},
            {"norm.key_norm", {"attn.norm_k"}},
            {"linear2", {version.singleOut}}};
}

Modules allModules(const FluxVersion& version, int64_t width, int64_t hiddenWidth, int64_t doubleBlocks,
                   int64_t singleBlocks) {
    Modules all = outerModules(version);
    const Shape rows{width, width, width, hiddenWidth};
    addBlocks(all, "double_blocks", "transformer_blocks", doubleBlocks, doubleBlock(version), rows);
    addBlocks(all, "single_blocks", "single_transformer_blocks", singleBlocks, singleBlock(version), rows);
    return all;
}

} // namespace

std::vector<FusedLayer> fluxLayers(const FluxConfig& config) {
    return allModules(config.version, config.width(), config.hiddenWidth, config.doubleBlocks, config.singleBlocks);
}

LazyTensors fluxFromOriginal(LazyTensors tensors, const FluxVersion& version) {
    const auto first = tensors.find("img_in.weight");
    if (first == tensors.end() || first->second.shape.empty())
        return tensors;
    const int64_t width = first->second.shape[0];
    const Modules modules =
        allModules(version, width, 0, countModules(tensors, "double_blocks"), countModules(tensors, "single_blocks"));
    return fromOriginalNames(std::move(tensors), modules);
}

} // namespace burnish
