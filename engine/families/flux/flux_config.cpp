#include "families/flux/flux_config.h"

#include "core/text.h"

#include <nlohmann/json.hpp>
#include <numeric>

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
      hiddenWidth(
          static_cast<int64_t>(static_cast<double>(width()) *
                               std::clamp(file.number("mlp_ratio", defaults.number("mlp_ratio", 0)), 0.0, 64.0))),
      textWidth(countOr(file, defaults, "joint_attention_dim")),
      pooledWidth(version.hasPooledText ? file.count("pooled_projection_dim", 768) : 0),
      timeWidth(file.count("timestep_guidance_channels", 256)),
      embedsGuidance(file.flag("guidance_embeds", defaults.flag("guidance_embeds", false))),
      axisDims(defaults.counts("axes_dims_rope")),
      ropeTheta(file.number("rope_theta", defaults.number("rope_theta", 0))), normEpsilon(file.number("eps", 1e-6)) {
    file.requireDefaults(concat(R"({"patch_size": 1, "out_channels": )", channels, "}"));
    if (hiddenWidth == 0)
        throw file.unsupported("mlp_ratio", "a positive number");

    const size_t axes = axisDims.size();
    if (file.values().contains("axes_dims_rope"))
        axisDims = file.counts("axes_dims_rope", ConfigFile::Zero::Allowed);
    if (axisDims.size() != axes || std::reduce(axisDims.begin(), axisDims.end()) != headDim ||
        std::ranges::any_of(axisDims, [](int64_t each) { return each % 2 != 0; }))
        throw file.unsupported("axes_dims_rope", concat(axes, " even numbers that add up to ", headDim));
}

} // namespace burnish
