#include "families/components/wan_vae.h"

#include "core/text.h"
#include "models/files/name_table.h"

namespace burnish {
namespace {

// Wan 2.1 has one flat list of blocks and resamplers in each half. Wan 2.2 nests a list in each level.
NameTable wanNames(int64_t levels, int64_t resnets, bool isNested) {
    NameTable table;
    const auto addBlock = [&](const std::string& diffusersName, const std::string& wanName) {
        table.add(diffusersName, wanName,
                  {{"norm1", "residual.0"},
                   {"conv1", "residual.2"},
                   {"norm2", "residual.3"},
                   {"conv2", "residual.6"},
                   {"conv_shortcut", "shortcut"}});
    };
    table.add("quant_conv", "conv1");
    table.add("post_quant_conv", "conv2");
    for (const auto& [half, way, blocks] : {std::tuple{"encoder", "down", resnets}, {"decoder", "up", resnets + 1}}) {
        table.add(half, half,
                  {{"conv_in", "conv1"},
                   {"norm_out", "head.0"},
                   {"conv_out", "head.2"},
                   {"mid_block.attentions.0", "middle.1"}});
        addBlock(concat(half, ".mid_block.resnets.0"), concat(half, ".middle.0"));
        addBlock(concat(half, ".mid_block.resnets.1"), concat(half, ".middle.2"));
        for (int64_t flat = 0; flat < levels * (blocks + 1); ++flat) {
            const int64_t level = flat / (blocks + 1);
            const int64_t place = flat % (blocks + 1);
            const std::string list = concat(".", way, "samples.");
            const std::string inner =
                place < blocks ? concat("resnets.", place) : concat(way, isNested ? "sampler" : "samplers.0");
            const bool staysFlat = !isNested && blocks == resnets; // diffusers nests the decoder's in any case.
            addBlock(concat(half, ".", way, "_blocks.", staysFlat ? toText(flat) : concat(level, ".", inner)),
                     concat(half, list, isNested ? concat(level, list, place) : toText(flat)));
        }
    }
    return table;
}

// A 2-D convolution of Qwen-Image 2.1 is a 3-D one of a single frame in ComfyUI's file.
bool isCausalConv(const std::string& name) {
    return name.ends_with(".weight") && name.find(".resample.") == std::string::npos &&
           name.find(".attentions.") == std::string::npos;
}

LazyTensors vaeFromWan(const LazyTensors& stored, const ConfigFile* /*config*/) {
    const int64_t entries = countModules(stored, "decoder.upsamples");
    if (entries == 0)
        return stored;
    if (const int64_t nested = countModules(stored, "decoder.upsamples.0.upsamples"); nested > 0) {
        LazyTensors tensors = wanNames(entries, nested - 2, true).toDiffusers(stored);
        for (auto& [name, tensor] : tensors)
            if (tensor.shape.size() == 5 && tensor.shape[2] == 1)
                tensor = tensor.lastFrame();
        return tensors;
    }
    int64_t blocks = 0;
    while (hasModule(stored, concat("decoder.upsamples.", blocks, ".residual")))
        ++blocks;
    return wanNames((entries + 1) / (blocks + 1), blocks - 1, false).toDiffusers(stored);
}

LazyTensors vaeToWan(const LazyTensors& own, const ConfigFile& /*config*/) {
    LazyTensors tensors = own;
    for (auto& [name, tensor] : tensors)
        if (const Shape shape = tensor.shape; shape.size() == 4 && isCausalConv(name))
            tensor = tensor.reshaped({shape[0], shape[1], 1, shape[2], shape[3]});
    return wanNames(countModules(own, "decoder.up_blocks"), countModules(own, "decoder.up_blocks.0.resnets") - 1,
                    hasModule(own, "decoder.up_blocks.0.upsampler"))
        .toForeign(tensors);
}

// The statistics of each latent channel, which a single file lacks, are those of the published config.
InferredConfig inferQwenImageVae(const WeightFiles& weights) {
    const std::vector means{-0.7571, -0.7089, -0.9113, 0.1075,  -0.1745, 0.9653,  -0.1517, 1.5508,
                            0.4134,  -0.0715, 0.5517,  -0.3632, -0.1922, -0.9497, 0.2503,  -0.2921};
    const std::vector deviations{2.8184, 1.4541, 2.3275, 2.6558, 1.2196, 1.7708, 2.6052, 2.0743,
                                 3.2687, 2.1526, 2.8652, 1.5579, 1.6382, 1.1253, 2.8251, 1.9160};
    return {inferWanVae(weights, "AutoencoderKLQwenImage"), {{"latents_mean", means}, {"latents_std", deviations}}};
}

} // namespace

nlohmann::json inferWanVae(const WeightFiles& weights, const char* className) {
    const bool isResidual = hasModule(weights.tensors, "decoder.up_blocks.0.upsampler");
    const Shape output = shapeOf(weights, "decoder.conv_out");
    nlohmann::json config{{"_class_name", className},
                          {"base_dim", shapeOf(weights, "encoder.conv_in")[0]},
                          {"z_dim", shapeOf(weights, "decoder.conv_in")[1]},
                          {"num_res_blocks", countModules(weights.tensors, "decoder.up_blocks.0.resnets") - 1}};
    if (isResidual)
        config.update({{"is_residual", true},
                       {"decoder_base_dim", output[1]},
                       {"in_channels", output[0]},
                       {"out_channels", output[0]}});
    for (int64_t level = countModules(weights.tensors, "decoder.up_blocks") - 1; level >= 0; --level) {
        config["dim_mult"] += shapeOf(weights, concat("decoder.up_blocks.", level, ".resnets.0.conv1"))[0] / output[1];
        if (level > 0)
            config["temperal_downsample"] +=
                hasModule(weights.tensors, concat("decoder.up_blocks.", level - 1,
                                                  isResidual ? ".upsampler" : ".upsamplers.0", ".time_conv"));
    }
    return config;
}

ComponentSpec qwenImageVae() {
    return {.name = vaeName,
            .role = Role::Autoencoder,
            .classes = {"AutoencoderKLQwenImage", "AutoencoderKLWan"},
            .prefixes = {"vae."},
            .markers = {"decoder.mid_block.attentions.0.to_qkv", "decoder.up_blocks.0.upsamplers"},
            .published = {"VAE of Qwen-Image",
                          "Comfy-Org/Qwen-Image_ComfyUI/split_files/vae/qwen_image_vae.safetensors",
                          {"qwen_image_vae"}},
            .toDiffusers = vaeFromWan,
            .toOriginal = vaeToWan,
            .inferConfig = inferQwenImageVae};
}

} // namespace burnish
