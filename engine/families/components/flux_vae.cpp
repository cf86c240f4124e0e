#include "families/components/flux_vae.h"

#include "core/text.h"
#include "families/components/vae.h"
#include "models/files/name_table.h"
#include "models/files/single_file.h"

namespace burnish {
namespace {

nlohmann::json inferFluxVae(const WeightFiles& weights) {
    nlohmann::json config = inferVaeConfig(weights);
    config["sample_size"] = 1024;
    config["use_quant_conv"] = hasModule(weights.tensors, "quant_conv");
    config["use_post_quant_conv"] = hasModule(weights.tensors, "post_quant_conv");
    if (!hasModule(weights.tensors, "bn"))
        return config;
    config["_class_name"] = "AutoencoderKLFlux2";
    for (int64_t level = countModules(weights.tensors, "decoder.up_blocks") - 1; level >= 0; --level)
        config["decoder_block_out_channels"] +=
            shapeOf(weights, concat("decoder.up_blocks.", level, ".resnets.0.conv1"))[0];
    return config;
}

} // namespace

ComponentSpec flux1Vae() {
    ComponentSpec vae = vaeComponent();
    vae.prefixes = {"vae."};
    vae.markers = {"decoder.conv_in"};
    vae.published = {"VAE of FLUX.1", "Comfy-Org/z_image_turbo/split_files/vae/ae.safetensors", {"ae"}};
    vae.inferConfig = [](const WeightFiles& weights) -> InferredConfig {
        return {inferFluxVae(weights), {{"scaling_factor", 0.3611}, {"shift_factor", 0.1159}}};
    };
    return vae;
}

ComponentSpec flux2Vae() {
    ComponentSpec vae = vaeComponent();
    vae.classes = {"AutoencoderKLFlux2"};
    vae.prefixes = {"vae."};
    vae.markers = {"bn"};
    vae.published = {"VAE of FLUX.2",
                     "Comfy-Org/flux2-dev/split_files/vae/flux2-vae.safetensors",
                     {"flux2-vae", "flux2-vae_small", "full_encoder_small_decoder"}};
    vae.inferConfig = [](const WeightFiles& weights) -> InferredConfig { return {inferFluxVae(weights)}; };
    return vae;
}

} // namespace burnish
