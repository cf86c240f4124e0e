#include "models/files/ldm_names.h"

#include "core/text.h"
#include "nn/networks/unet_config.h"

namespace burnish {
namespace {

constexpr std::array projections{"q_proj", "k_proj", "v_proj"};

struct UnetLayout {
    int64_t resnets = 0;         // In each level, on the way down.
    std::vector<bool> attendsUp; // The coarsest level first.
};

void addLdmResnet(NameTable& table, const std::string& ours, const std::string& theirs) {
    table.add(ours, theirs,
              {{"norm1", "in_layers.0"},
               {"conv1", "in_layers.2"},
               {"time_emb_proj", "emb_layers.1"},
               {"norm2", "out_layers.0"},
               {"conv2", "out_layers.3"},
               {"conv_shortcut", "skip_connection"}});
}

NameTable unetNames(const UnetLayout& layout) {
    NameTable table;
    table.add("time_embedding", "time_embed", {{"linear_1", "0"}, {"linear_2", "2"}});
    table.add("add_embedding", "label_emb.0", {{"linear_1", "0"}, {"linear_2", "2"}});
    table.add("conv_in", "input_blocks.0.0");
    table.add("conv_norm_out", "out.0");
    table.add("conv_out", "out.2");
    addLdmResnet(table, "mid_block.resnets.0", "middle_block.0");
    table.add("mid_block.attentions.0", "middle_block.1");
    addLdmResnet(table, "mid_block.resnets.1", "middle_block.2");

    int64_t input = 1;
    int64_t output = 0;
    for (size_t level = 0; level < layout.attendsUp.size(); ++level) {
        const std::string down = concat("down_blocks.", level);
        for (int64_t stage = 0; stage < layout.resnets; ++stage, ++input) {
            addLdmResnet(table, concat(down, ".resnets.", stage), concat("input_blocks.", input, ".0"));
            table.add(concat(down, ".attentions.", stage), concat("input_blocks.", input, ".1"));
        }
        table.add(down + ".downsamplers.0.conv", concat("input_blocks.", input++, ".0.op"));

        const std::string up = concat("up_blocks.", level);
        for (int64_t stage = 0; stage <= layout.resnets; ++stage, ++output) {
            addLdmResnet(table, concat(up, ".resnets.", stage), concat("output_blocks.", output, ".0"));
            table.add(concat(up, ".attentions.", stage), concat("output_blocks.", output, ".1"));
        }
        table.add(up + ".upsamplers.0.conv",
                  concat("output_blocks.", output - 1, layout.attendsUp[level] ? ".2" : ".1", ".conv"));
    }
    return table;
}

NameTable vaeNames(int64_t levels, int64_t resnets) {
    NameTable table;
    for (const std::string half : {"encoder", "decoder"}) {
        table.add(half + ".conv_norm_out", half + ".norm_out");
        table.add(half + ".mid_block", half + ".mid", {{"resnets.0", "block_1"}, {"resnets.1", "block_2"}});
        table.add(half + ".mid_block.attentions.0", half + ".mid.attn_1",
                  {{"group_norm", "norm"}, {"to_q", "q"}, {"to_k", "k"}, {"to_v", "v"}, {"to_out.0", "proj_out"}});
    }
    for (int64_t level = 0; level < levels; ++level) {
        const auto addLevel = [&](const std::string& ours, const std::string& theirs) {
            table.add(ours, theirs, {{"downsamplers.0", "downsample"}, {"upsamplers.0", "upsample"}});
            for (int64_t index = 0; index <= resnets; ++index)
                table.add(concat(ours, ".resnets.", index), concat(theirs, ".block.", index),
                          {{"conv_shortcut", "nin_shortcut"}});
        };
        addLevel(concat("encoder.down_blocks.", level), concat("encoder.down.", level));
        addLevel(concat("decoder.up_blocks.", level), concat("decoder.up.", levels - 1 - level));
    }
    return table;
}

// `in_proj` is q, k and v in one.
NameTable openClipNames() {
    constexpr int64_t mostLayers = 64;
    NameTable table;
    table.add("embeddings.token_embedding", "token_embedding");
    table.add("embeddings.position_embedding.weight", "positional_embedding");
    table.add("final_layer_norm", "ln_final");
    for (int64_t layer = 0; layer < mostLayers; ++layer)
        table.add(concat("encoder.layers.", layer), concat("transformer.resblocks.", layer),
                  {{"layer_norm1", "ln_1"},
                   {"layer_norm2", "ln_2"},
                   {"mlp.fc1", "mlp.c_fc"},
                   {"mlp.fc2", "mlp.c_proj"},
                   {"self_attn.out_proj", "attn.out_proj"},
                   {"self_attn.in_proj.weight", "attn.in_proj_weight"},
                   {"self_attn.in_proj.bias", "attn.in_proj_bias"}});
    return table;
}

std::string replaced(std::string name, std::string_view part, std::string_view other) {
    return name.replace(name.find(part), part.size(), other);
}

} // namespace

NameTable ldmUnetNames(const ConfigFile& unet) {
    const UnetConfig config(unet);
    UnetLayout layout{config.levels.front().resnets};
    for (const UnetLevel& level : config.levels) {
        if (level.resnets != layout.resnets)
            throw unet.unsupported("layers_per_block", "one number for all levels in this format");
        layout.attendsUp.insert(layout.attendsUp.begin(), level.attendsUp);
    }
    return unetNames(layout);
}

LazyTensors unetFromLdm(const LazyTensors& tensors) {
    const int64_t blocks = countModules(tensors, "input_blocks");
    int64_t levels = 1;
    for (int64_t block = 0; block < blocks; ++block)
        levels += hasModule(tensors, concat("input_blocks.", block, ".0.op")) ? 1 : 0;
    UnetLayout layout{blocks / levels - 1};
    for (int64_t level = 0; level < levels; ++level)
        layout.attendsUp.push_back(hasModule(tensors, concat("output_blocks.", level * blocks / levels, ".1.proj_in")));
    return unetNames(layout).toOurs(tensors);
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

LazyTensors vaeFromLdm(const LazyTensors& tensors) {
    NameTable names = vaeNames(countModules(tensors, "encoder.down"), countModules(tensors, "encoder.down.0.block"));
    names.add("quant_conv", "encoder.quant_conv"); // Where FLUX.2 has these two.
    names.add("post_quant_conv", "decoder.post_quant_conv");
    LazyTensors ours = names.toOurs(tensors);
    std::erase_if(ours, [](const auto& each) { // Left over from its training.
        return each.first.starts_with("loss.") || each.first.starts_with("model_ema.");
    });
    return withVaeAttentionOfRank(2, ours);
}

LazyTensors vaeToLdm(const LazyTensors& tensors) {
    return vaeNames(countModules(tensors, "encoder.down_blocks"),
                    countModules(tensors, "encoder.down_blocks.0.resnets"))
        .toTheirs(withVaeAttentionOfRank(4, tensors));
}

LazyTensors textFromOpenClip(const LazyTensors& tensors) {
    LazyTensors ours;
    for (const auto& [name, tensor] : openClipNames().toOurs(tensors)) {
        if (name.find(".in_proj.") != std::string::npos)
            for (int64_t index = 0; index < 3; ++index)
                ours[replaced(name, "in_proj", projections.at(index))] = tensor.part(index, 3);
        else if (name == "text_projection")
            ours["text_projection.weight"] = tensor.transposed();
        else if (name != "logit_scale")
            ours[name] = tensor;
    }
    return ours;
}

LazyTensors textToOpenClip(const LazyTensors& tensors) {
    LazyTensors joined;
    for (const auto& [name, tensor] : tensors) {
        const auto is = [&whole = name](const char* part) { return whole.find(part) != std::string::npos; };
        if (is("q_proj"))
            joined[replaced(name, "q_proj", "in_proj")] =
                joinRows({tensor, tensors.at(replaced(name, "q_proj", "k_proj")),
                          tensors.at(replaced(name, "q_proj", "v_proj"))});
        else if (name == "text_projection.weight")
            joined["text_projection"] = tensor.transposed();
        else if (std::ranges::none_of(projections, is))
            joined[name] = tensor;
    }
    return openClipNames().toTheirs(joined);
}

} // namespace burnish
