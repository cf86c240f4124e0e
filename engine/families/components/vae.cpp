#include "families/components/vae.h"

#include "core/text.h"
#include "models/files/name_table.h"

namespace burnish {
namespace {

NameTable vaeNames(int64_t levels, int64_t resnets) {
    NameTable table;
    for (const std::string half : {"encoder", "decoder"}) {
        table.add(half + ".conv_norm_out", half + ".norm_out");
        table.add(half + ".mid_block", half + ".mid", {{"resnets.0", "block_1"}, {"resnets.1", "block_2"}});
        table.add(half + ".mid_block.attentions.0", half + ".mid.attn_1",
                  {{"group_norm", "norm"}, {"to_q", "q"}, {"to_k", "k"}, {"to_v", "v"}, {"to_out.0", "proj_out"}});
    }
    for (int64_t level = 0; level < levels; ++level) {
        const auto addLevel = [&](const std::string& diffusersName, const std::string& ldmName) {
            table.add(diffusersName, ldmName, {{"downsamplers.0", "downsample"}, {"upsamplers.0", "upsample"}});
            for (int64_t index = 0; index <= resnets; ++index)
                table.add(concat(diffusersName, ".resnets.", index), concat(ldmName, ".block.", index),
                          {{"conv_shortcut", "nin_shortcut"}});
        };
        addLevel(concat("encoder.down_blocks.", level), concat("encoder.down.", level));
        addLevel(concat("decoder.up_blocks.", level), concat("decoder.up.", levels - 1 - level));
    }
    return table;
}

LazyTensors vaeFromLdm(const LazyTensors& tensors, const ConfigFile* /*config*/) {
    NameTable names = vaeNames(countModules(tensors, "encoder.down"), countModules(tensors, "encoder.down.0.block"));
    names.add("quant_conv", "encoder.quant_conv"); // Where FLUX.2 has these two.
    names.add("post_quant_conv", "decoder.post_quant_conv");
    LazyTensors converted = names.toDiffusers(tensors);
    std::erase_if(converted, [](const auto& each) { // Leftovers from VAE training.
        return each.first.starts_with("loss.") || each.first.starts_with("model_ema.");
    });
    return withVaeAttentionOfRank(2, converted);
}

LazyTensors vaeToLdm(const LazyTensors& tensors, const ConfigFile& /*config*/) {
    return vaeNames(countModules(tensors, "encoder.down_blocks"),
                    countModules(tensors, "encoder.down_blocks.0.resnets"))
        .toForeign(withVaeAttentionOfRank(4, tensors));
}

} // namespace

ComponentSpec vaeComponent() {
    return {.name = vaeName,
            .role = Role::Autoencoder,
            .classes = {"AutoencoderKL", "AutoencoderTiny"},
            .markers = {"decoder"},
            .toDiffusers = vaeFromLdm,
            .toOriginal = vaeToLdm};
}

nlohmann::json inferVaeConfig(const WeightFiles& weights) {
    nlohmann::json config{{"_class_name", "AutoencoderKL"},
                          {"latent_channels", shapeOf(weights, "decoder.conv_in")[1]},
                          {"layers_per_block", countModules(weights.tensors, "encoder.down_blocks.0.resnets")}};
    for (int64_t level = 0; level < countModules(weights.tensors, "encoder.down_blocks"); ++level) {
        config["block_out_channels"] += shapeOf(weights, concat("encoder.down_blocks.", level, ".resnets.0.conv1"))[0];
        config["down_block_types"] += "DownEncoderBlock2D";
        config["up_block_types"] += "UpDecoderBlock2D";
    }
    return config;
}

LazyTensors withVaeAttentionOfRank(size_t rank, LazyTensors tensors) {
    for (auto& [name, tensor] : tensors) {
        if (name.find(".attentions.0.to_") != std::string::npos && tensor.shape.size() > 1) {
            Shape shape = tensor.shape;
            shape.resize(rank, 1);
            tensor = tensor.reshaped(shape);
        }
    }
    return tensors;
}

} // namespace burnish
