#include "families/flux/flux_config.h"

#include "core/text.h"
#include "nn/networks/position_embeddings.h"

#include <nlohmann/json.hpp>

namespace burnish {
namespace {

int64_t countOr(const ConfigFile& file, const ConfigFile& defaults, const char* key) {
    return file.count(key, defaults.count(key, 1));
}

} // namespace

FluxConfig::FluxConfig(const ConfigFile& stored, const FluxVersion& fluxVersion)
    : FluxConfig(stored, ConfigFile(stored.path(), nlohmann::json::parse(fluxVersion.defaults)), fluxVersion) {}

FluxConfig::FluxConfig(const ConfigFile& file, const ConfigFile& defaults, const FluxVersion& fluxVersion)
    : version(fluxVersion), channels(countOr(file, defaults, "in_channels")),
      doubleBlocks(countOr(file, defaults, "num_layers")), singleBlocks(countOr(file, defaults, "num_single_layers")),
      heads(countOr(file, defaults, "num_attention_heads")), headDim(file.count("attention_head_dim", 128)),
      hiddenWidth(file.multipleOf(width(), "mlp_ratio", defaults.number("mlp_ratio", 0))),
      textWidth(countOr(file, defaults, "joint_attention_dim")),
      pooledWidth(version.hasPooledText ? file.count("pooled_projection_dim", 768) : 0),
      timeWidth(file.count("timestep_guidance_channels", 256)),
      embedsGuidance(file.flag("guidance_embeds", defaults.flag("guidance_embeds", false))),
      axisDims(readAxisDims(file, "axes_dims_rope", defaults.counts("axes_dims_rope"), headDim)),
      ropeTheta(file.number("rope_theta", defaults.number("rope_theta", 0))), normEpsilon(file.number("eps", 1e-6)) {
    file.requireDefaults(concat(R"({"patch_size": 1, "out_channels": )", channels, "}"));
}

} // namespace burnish
