#include "families/sd1/sd_burn_key_map.h"

#include "core/text.h"

namespace burnish {
namespace {

void addBurnResnet(NameTable& table, const std::string& diffusersName, const std::string& burnName) {
    table.add(diffusersName, burnName,
              {{"norm1", "norm_in"},
               {"conv1", "conv_in"},
               {"time_emb_proj", "lin_embed"},
               {"norm2", "norm_out"},
               {"conv2", "conv_out"},
               {"conv_shortcut", "skip_connection"}});
}

void addTransformer(NameTable& table, const std::string& diffusersName, const std::string& burnName) {
    const std::string diffusersBlock = diffusersName + ".transformer_blocks.0";
    const std::string burnBlock = burnName + ".transformer";
    table.add(diffusersName, burnName);
    table.add(diffusersBlock, burnBlock, {{"ff.net.0", "mlp.geglu"}, {"ff.net.2", "mlp.lin"}});
    for (const char* attention : {".attn1", ".attn2"})
        table.add(diffusersBlock + attention, burnBlock + attention,
                  {{"to_q", "query"}, {"to_k", "key"}, {"to_v", "value"}, {"to_out.0", "out"}});
}

// A stage's name says what it holds: r a resnet, t a transformer, u an upsampler. A lone resnet has no inner folder.
void addStage(NameTable& table, const std::string& level, size_t stage, const std::string& list,
              std::string_view name) {
    const std::string burnName = concat("unet.", list, ".", name);
    const auto holds = [&](char letter) { return name.find(letter) != std::string_view::npos; };
    addBurnResnet(table, concat(level, ".resnets.", stage), holds('t') || holds('u') ? burnName + ".res" : burnName);
    if (holds('t'))
        addTransformer(table, concat(level, ".attentions.", stage), burnName + ".transformer");
    if (holds('u'))
        table.add(level + ".upsamplers.0", burnName + ".upsample");
}

void addUnet(NameTable& table) {
    constexpr std::array down{"rt1", "rt2", "rt3", "rt4", "rt5", "rt6", "r1", "r2"};
    constexpr std::array up{"r1", "r2", "ru", "rt1", "rt2", "rtu1", "rt3", "rt4", "rtu2", "rt5", "rt6", "rt7"};
    table.add("unet", "unet",
              {{"time_embedding.linear_1", "lin1_time_embed"},
               {"time_embedding.linear_2", "lin2_time_embed"},
               {"conv_in", "input_blocks.conv"},
               {"down_blocks.0.downsamplers.0.conv", "input_blocks.d1"},
               {"down_blocks.1.downsamplers.0.conv", "input_blocks.d2"},
               {"down_blocks.2.downsamplers.0.conv", "input_blocks.d3"},
               {"conv_norm_out", "norm_out"}});
    for (size_t index = 0; index < down.size(); ++index)
        addStage(table, concat("unet.down_blocks.", index / 2), index % 2, "input_blocks", down.at(index));
    for (size_t index = 0; index < up.size(); ++index)
        addStage(table, concat("unet.up_blocks.", index / 3), index % 3, "output_blocks", up.at(index));
    addBurnResnet(table, "unet.mid_block.resnets.0", "unet.middle_block.res1");
    addTransformer(table, "unet.mid_block.attentions.0", "unet.middle_block.transformer");
    addBurnResnet(table, "unet.mid_block.resnets.1", "unet.middle_block.res2");
}

void addVaeHalf(NameTable& table, const std::string& half, const char* levels) {
    const std::string diffusersName = "vae." + half;
    const std::string burnName = "autoencoder." + half;
    table.add(diffusersName, burnName,
              {{"conv_norm_out", "norm_out"},
               {"mid_block.resnets.0", "mid.block_1"},
               {"mid_block.resnets.1", "mid.block_2"}});
    table.add(diffusersName + ".mid_block.attentions.0", burnName + ".mid.attn",
              {{"group_norm", "norm"}, {"to_q", "q"}, {"to_k", "k"}, {"to_v", "v"}, {"to_out.0", "proj_out"}});
    for (int level = 0; level < 4; ++level) {
        const std::string diffusersLevel = concat(diffusersName, ".", levels, ".", level);
        const std::string burnLevel = concat(burnName, ".blocks.", level);
        table.add(diffusersLevel, burnLevel, {{"downsamplers.0", "downsampler"}, {"upsamplers.0.conv", "upsampler"}});
        for (int index = 0; index < 3; ++index)
            table.add(concat(diffusersLevel, ".resnets.", index), concat(burnLevel, ".res", index + 1),
                      {{"conv_shortcut", "nin_shortcut"}});
    }
}

} // namespace

NameTable burnNames(int64_t textLayers) {
    NameTable table;
    addUnet(table);
    table.add("vae", "autoencoder");
    addVaeHalf(table, "encoder", "down_blocks");
    addVaeHalf(table, "decoder", "up_blocks");
    table.add("text_encoder", "clip",
              {{"embeddings.token_embedding", "token_embedding"},
               {"embeddings.position_embedding", "position_embedding"},
               {"final_layer_norm", "layer_norm"}});
    for (int64_t layer = 0; layer < textLayers; ++layer)
        table.add(concat("text_encoder.encoder.layers.", layer), concat("clip.blocks.", layer),
                  {{"layer_norm1", "attn_ln"},
                   {"layer_norm2", "mlp_ln"},
                   {"self_attn.q_proj", "attn.query"},
                   {"self_attn.k_proj", "attn.key"},
                   {"self_attn.v_proj", "attn.value"},
                   {"self_attn.out_proj", "attn.out"}});
    return table;
}

} // namespace burnish
