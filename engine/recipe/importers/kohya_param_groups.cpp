#include "recipe/importers/kohya.h"

#include "core/glob.h"

namespace burnish {
namespace {

using Patterns = std::vector<std::string>;

// Linear layers and 1×1 convolutions take `network_dim`, and 3×3 convolutions `conv_dim`.
struct Layers {
    Patterns linear;
    Patterns convolutions;
    Patterns text;
};

constexpr const char* transformers = "unet.*.attentions.*";
constexpr const char* textBlocks = "text_encoder*.encoder.*";
constexpr const char* timeProjections = "unet.*.time_emb_proj";
constexpr const char* shortcuts = "unet.*.conv_shortcut";
constexpr const char* resnetConvolutions = "unet.*.resnets.*.conv?";
constexpr const char* resamplers = "unet.*samplers.*";

Layers kohyaLayers(ForeignSettings& foreign) {
    if (foreign.integer("network_args.conv_dim") == 0)
        return {{transformers}, {}, {textBlocks}};
    return {{transformers, timeProjections, shortcuts}, {resnetConvolutions, resamplers}, {textBlocks}};
}

Layers lycorisLayers(ForeignSettings& foreign) {
    const Patterns linear{transformers, timeProjections, shortcuts, "unet.time_embedding.*"};
    const Patterns convolutions{resnetConvolutions, resamplers, "unet.conv_in", "unet.conv_out"};
    const std::map<std::string, Layers> presets{
        {"full", {linear, convolutions, {textBlocks}}},
        {"full-lin", {linear, {}, {textBlocks}}},
        {"attn-mlp", {{transformers}, {}, {textBlocks}}},
        {"attn-only", {{"unet.*.attn?.*"}, {}, {"text_encoder*.self_attn.*"}}},
        {"unet-only", {linear, convolutions, {}}},
        {"unet-transformer-only", {{transformers}, {}, {}}},
        {"unet-convblock-only", {{timeProjections, shortcuts}, convolutions, {}}}};
    const std::string preset = foreign.text("network_args.preset", "full");
    if (!presets.contains(preset))
        foreign.markChanged("network_args.preset",
                            "It is not read, so the layers are those of `full`. Narrow each `match`.");
    return presets.at(presets.contains(preset) ? preset : "full");
}

// As in "0,2,5-8", "all" or "none".
void addFluxBlocks(ForeignSettings& foreign, const std::string& kind, const std::string& blocks, Patterns& patterns) {
    const std::string key = concat("network_args.train_", kind, "_block_indices");
    const std::string indices = foreign.text(key, "all");
    if (const std::string only = foreign.text("network_args.train_blocks", "all");
        indices == "none" || (only != "all" && only != kind))
        return;
    if (indices == "all") {
        patterns.push_back(blocks + ".*");
        return;
    }
    for (const std::string& range : split(indices, ',')) {
        const std::vector<std::string> ends = split(range, '-');
        const auto indexIn = [&](const std::string& text) {
            const bool isIndex = matchesGlob("[0-9]", text) || matchesGlob("[0-9][0-9]", text);
            return isIndex ? std::stoi(text) : throw foreign.mustBe(key, "`all`, `none` or blocks such as 0,2,5-8");
        };
        for (int index = indexIn(ends.front()); index <= indexIn(ends.back()); ++index)
            patterns.push_back(concat(blocks, ".", index, ".*"));
    }
}

// musubi-tuner trains no text encoder, and leaves out FLUX.1's and Z-Image's modulations, as kohya does Anima's.
Layers flowLayers(ForeignSettings& foreign, const std::string& family) {
    Layers layers{blocksOf(family)};
    if (family == "flux1" && isMusubi(foreign)) {
        layers.linear = {"transformer.*_blocks.*.attn.*", "transformer.*_blocks.*.ff*",
                         "transformer.*_blocks.*.proj_*"};
    } else if (family == "flux1") {
        layers.linear.clear();
        addFluxBlocks(foreign, "double", "transformer.transformer_blocks", layers.linear);
        addFluxBlocks(foreign, "single", "transformer.single_transformer_blocks", layers.linear);
        layers.text = {"text_encoder.*encoder.*"};
        if (foreign.flag("network_args.train_t5xxl"))
            layers.text.emplace_back("text_encoder_2.encoder.*");
    } else if (family == "anima") {
        layers = {{"transformer.*.attn?.*", "transformer.*.ff.*"}, {}, {"text_encoder.*layers.*"}};
        if (foreign.flag("network_args.train_llm_adapter"))
            layers.linear.emplace_back("text_conditioner.blocks.*");
    } else if (family == "z-image") {
        layers.linear = {"transformer.layers.*.attention.*", "transformer.layers.*.feed_forward.*"};
    } else if (family == "krea2") {
        layers.linear = {"transformer.*"};
    }
    if (isMusubi(foreign))
        layers.text.clear();
    return layers;
}

Method methodOf(ForeignSettings& foreign, bool isLycoris) {
    if (const std::string module = foreign.text("network_module");
        module.starts_with("networks.lora_") && module != "networks.lora_fa")
        return methods::lora();
    const std::string name = asciiLower(isLycoris ? foreign.text("network_args.algo", "lora")
                                                  : foreign.text("network_module", "networks.lora"));
    const auto found =
        std::ranges::find_if(methodSpecs(), [&](Method each) { return each->otherNames.contains(name); });
    if (found == methodSpecs().end())
        throw foreign.unsupported(concat("the method ", name), supportedMethodsRemedy);
    return isLycoris && *found == methods::lora() && foreign.flag("network_args.dora_wd") ? methods::dora() : *found;
}

// What all of a network's groups share.
Group adapterOf(ForeignSettings& foreign, Method method) {
    Group group{.method = method};
    if (!group.isAdapter())
        return group;
    group.rankDropout = foreign.number("network_args.rank_dropout");
    group.moduleDropout = foreign.number("network_args.module_dropout");
    if (method == methods::lora())
        group.dropout = foreign.number("network_args.dropout", foreign.number("network_dropout"));
    if (method == methods::dora() && foreign.flag("network_args.wd_on_output"))
        group.doraAxis = DoraAxis::Outputs;
    if (method == methodSpec("lokr") && foreign.integer("network_args.factor") > 0)
        group.factor = foreign.integer("network_args.factor");
    return group;
}

void importRankAndAlpha(ForeignSettings& foreign, Group& group, const std::string& rankKey,
                        const std::string& alphaKey) {
    if (!group.isAdapter())
        return;
    group.rank = foreign.integer(rankKey, 4);
    const double alpha = foreign.number(alphaKey, 1);
    group.alpha = alpha != 0 ? alpha : static_cast<double>(group.rank);
    if (group.method == methodSpec("lokr") && (group.rank > 1024 || foreign.flag("network_args.full_matrix"))) {
        useFullMatrix(group);
        foreign.markChanged(rankKey,
                            "The rank is 1024, the most, which leaves tiles of up to 2048 rows and columns whole.");
    }
}

Group partOf(ForeignSettings& foreign, Group group, const std::string& part, const Patterns& match) {
    group.name = part == "unet" ? part : "text";
    group.match = match;
    const std::vector<double> rates = foreign.numbers(part + "_lr");
    group.learningRate = rates.empty() ? foreign.number("learning_rate", 2e-6) : rates.front();
    if (std::ranges::count(rates, group.learningRate) < std::ssize(rates))
        foreign.markChanged(part + "_lr", "Both text encoders use the first learning rate. To separate them, give "
                                          "`text_encoder_2.*` a group of its own.");
    if (group.method == methods::lora() || group.method == methods::dora())
        for (const std::string& key :
             {concat("network_args.loraplus_lr_ratio"), concat("network_args.loraplus_", part, "_lr_ratio")})
            if (foreign.isOn(key))
                group.loraPlus = foreign.number(key);
    return group;
}

void addUnetGroups(Conversion& conversion, const Group& unet, const Patterns& convolutions, bool isLycoris) {
    ForeignSettings& foreign = conversion.foreign;
    conversion.groups.push_back(unet);
    conversion.groups.back().name = familySpec(conversion.family).denoiser().name;
    if (convolutions.empty())
        return;
    Group convGroup = unet;
    const auto keyOr = [&](const char* key, const char* other) {
        return foreign.isOn(key) || !isLycoris ? key : other;
    };
    importRankAndAlpha(foreign, convGroup, keyOr("network_args.conv_dim", "network_dim"),
                       keyOr("network_args.conv_alpha", "network_alpha"));
    if (convGroup == unet) {
        std::ranges::copy(convolutions, std::back_inserter(conversion.groups.back().match));
        return;
    }
    convGroup.name = "convolutions";
    convGroup.match = convolutions;
    conversion.groups.push_back(convGroup);
}

void importNetwork(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    const bool isLycoris = foreign.text("network_module").starts_with("lycoris");
    Group shared = adapterOf(foreign, methodOf(foreign, isLycoris));
    importRankAndAlpha(foreign, shared, "network_dim", "network_alpha");
    const bool takesWholeUnet = isLycoris || foreign.has("network_args.preset");
    const auto unetLayers = [&] { return takesWholeUnet ? lycorisLayers(foreign) : kohyaLayers(foreign); };
    const Layers layers = conversion.isFlow() ? flowLayers(foreign, conversion.family) : unetLayers();
    if (conversion.isFlow() && foreign.text("network_args.preset", "full") != "full")
        foreign.markChanged("network_args.preset", "It is not read, so the layers are the blocks'. Narrow `match`.");
    const bool unetOnly = foreign.flag("network_train_unet_only");
    const bool textOnly = foreign.flag("network_train_text_encoder_only");
    if (unetOnly || !textOnly)
        addUnetGroups(conversion, partOf(foreign, shared, "unet", layers.linear), layers.convolutions, isLycoris);
    if ((textOnly || !unetOnly) && !layers.text.empty())
        conversion.groups.push_back(partOf(foreign, shared, "text_encoder", layers.text));
    if (shared.method == methods::full())
        foreign.markChanged("network_args.algo",
                            "The layers are trained in full, with their norms, and not as an adapter.");
}

void importEmbedding(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    conversion.groups.push_back({.name = "word",
                                 .method = methods::embedding(),
                                 .learningRate = foreign.number("learning_rate", 2e-6),
                                 .token = foreign.text("token_string"),
                                 .initText = foreign.text("init_word"),
                                 .vectors = foreign.integer("num_vectors_per_token", 1)});
}

// Of kohya's three full fine-tuning scripts, only DreamBooth's trains the text encoder by default.
void importFullFineTune(Conversion& conversion) {
    const bool isXl = conversion.family == "sdxl";
    ForeignSettings& foreign = conversion.foreign;
    const double rate = foreign.number("learning_rate", 2e-6);
    const auto add = [&](const char* name, const char* match, const char* rateKey) {
        conversion.groups.push_back(
            {.name = name, .method = methods::full(), .match = {match}, .learningRate = foreign.number(rateKey, rate)});
    };
    if (conversion.isFlow()) {
        add("transformer", "transformer.*", "learning_rate");
        return;
    }
    add("unet", "unet.*", "learning_rate");
    const bool isDreamBooth = !isXl && !foreign.has("in_json") && !foreign.isOn("fine_tune");
    const int64_t stop = isDreamBooth ? foreign.integer("stop_text_encoder_training") : 0;
    if (isDreamBooth ? stop < 0 : !foreign.flag("train_text_encoder"))
        return;
    add("text", "text_encoder.*", isXl ? "learning_rate_te1" : "learning_rate_te");
    conversion.groups.back().untilStep = stop;
    if (isXl)
        add("text_2", "text_encoder_2.*", "learning_rate_te2");
}

} // namespace

void importKohyaGroups(Conversion& conversion) {
    ForeignSettings& foreign = conversion.foreign;
    if (foreign.has("network_module") || foreign.has("network_dim"))
        importNetwork(conversion);
    else if (!foreign.keysLike("token_string").empty())
        importEmbedding(conversion);
    else
        importFullFineTune(conversion);
    std::erase_if(conversion.groups, [](const Group& group) { return group.learningRate == 0; });
    conversion.requireGroups("Give it a `learning_rate` above 0.");

    foreign.ignore("learning_rate learning_rate_te* unet_lr text_encoder_lr train_text_encoder network_dropout "
                   "network_dim network_alpha stop_text_encoder_training network_args.conv_dim network_args.conv_alpha "
                   "network_args.bypass_mode network_args.factor network_args.dropout network_args.split_qkv "
                   "network_args.verbose");
    foreign.markUnsupportedIfOn("network_args.use_tucker network_args.use_cp network_args.use_conv_cp",
                                "Convolutions get no Tucker decomposition.");
    foreign.markUnsupportedIfOn("network_args.dora_wd", "DoRA goes only with LoRA.");
    foreign.markUnsupportedIfOn("network_args.decompose_both", "LoKr's small matrix stays whole.");
    foreign.markUnsupportedIfOn("network_args.train_norm",
                                "To train the norms, add a `full` group that matches `unet.*norm*`.");
    foreign.markUnsupportedIfOn("network_args.*block_dims network_args.*block_alphas network_args.*_lr_weight block_lr",
                                "All blocks are treated alike. Give a block a group of its own to change that.");
    foreign.markUnsupportedIfOn(
        "network_args.*_dim network_args.*_dims network_args.*_patterns *_attn_lr mlp_lr mod_lr",
        "All layers are treated alike. Give some a group of their own to change that.");
    foreign.markUnsupportedIfOn("network_weights weights", importWeightsRemedy);
}

} // namespace burnish
