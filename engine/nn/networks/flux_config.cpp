#include "nn/networks/flux_config.h"

#include "core/text.h"

#include <nlohmann/json.hpp>
#include <numeric>

namespace burnish {

FluxConfig::FluxConfig(const ConfigFile& file)
    : isFlux2(file.choice("_class_name", "FluxTransformer2DModel",
                          {"FluxTransformer2DModel", "Flux2Transformer2DModel"}) == "Flux2Transformer2DModel"),
      channels(file.count("in_channels", isFlux2 ? 128 : 64)), doubleBlocks(file.count("num_layers", isFlux2 ? 8 : 19)),
      singleBlocks(file.count("num_single_layers", isFlux2 ? 48 : 38)),
      heads(file.count("num_attention_heads", isFlux2 ? 48 : 24)), headWidth(file.count("attention_head_dim", 128)),
      hiddenWidth(static_cast<int64_t>(static_cast<double>(width()) *
                                       std::clamp(file.number("mlp_ratio", isFlux2 ? 3 : 4), 0.0, 64.0))),
      textWidth(file.count("joint_attention_dim", isFlux2 ? 15360 : 4096)),
      pooledWidth(isFlux2 ? 0 : file.count("pooled_projection_dim", 768)),
      timeWidth(file.count("timestep_guidance_channels", 256)), embedsGuidance(file.flag("guidance_embeds", isFlux2)),
      axisWidths(isFlux2 ? Shape{32, 32, 32, 32} : Shape{16, 56, 56}),
      longestPeriod(file.number("rope_theta", isFlux2 ? 2000 : 10000)), normEpsilon(file.number("eps", 1e-6)) {
    file.requireDefaults(concat(R"({"patch_size": 1, "out_channels": )", channels, "}"));
    if (isFlux2 && embedsGuidance)
        throw file.unsupported("guidance_embeds", "false, as in FLUX.2 klein");
    if (hiddenWidth == 0)
        throw file.unsupported("mlp_ratio", "a positive number");

    const size_t axes = axisWidths.size();
    if (file.values().contains("axes_dims_rope"))
        axisWidths = file.counts("axes_dims_rope", ConfigFile::Zero::Allowed);
    if (axisWidths.size() != axes || std::reduce(axisWidths.begin(), axisWidths.end()) != headWidth ||
        std::ranges::any_of(axisWidths, [](int64_t each) { return each % 2 != 0; }))
        throw file.unsupported("axes_dims_rope", concat(axes, " even numbers that add up to ", headWidth));
}

} // namespace burnish
