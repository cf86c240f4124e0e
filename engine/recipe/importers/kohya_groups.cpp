#include "recipe/importers/kohya.h"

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

Layers kohyaLayers(ForeignSettings& theirs) {
    if (theirs.integer("network_args.conv_dim") == 0)
        return {{transformers}, {}, {textBlocks}};
    return {{transformers, timeProjections, shortcuts}, {resnetConvolutions, resamplers}, {textBlocks}};
}

Layers lycorisLayers(ForeignSettings& theirs) {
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
    const std::string preset = theirs.text("network_args.preset", "full");
    if (!presets.contains(preset))
        theirs.markChanged("network_args.preset",
                           "It is not read, so the layers are those of `full`. Narrow each `match`.");
    return presets.at(presets.contains(preset) ? preset : "full");
}

Method methodOf(ForeignSettings& theirs, bool isLycoris) {
    const std::string name = asciiLower(isLycoris ? theirs.text("network_args.algo", "lora")
                                                  : theirs.text("network_module", "networks.lora"));
    const auto found =
        std::ranges::find_if(methodSpecs(), [&](Method each) { return each->otherNames.contains(name); });
    if (found == methodSpecs().end())
        throw theirs.unsupported(concat("the method ", name), supportedMethodsRemedy);
    return isLycoris && *found == methods::lora() && theirs.flag("network_args.dora_wd") ? methods::dora() : *found;
}

// What all of a network's groups share.
Group adapterOf(ForeignSettings& theirs, Method method) {
    Group group{.method = method};
    if (!group.isAdapter())
        return group;
    group.rankDropout = theirs.number("network_args.rank_dropout");
    group.moduleDropout = theirs.number("network_args.module_dropout");
    if (method == methods::lora())
        group.dropout = theirs.number("network_args.dropout", theirs.number("network_dropout"));
    if (method == methods::dora() && theirs.flag("network_args.wd_on_output"))
        group.doraAxis = DoraAxis::Outputs;
    if (method == methodSpec("lokr") && theirs.integer("network_args.factor") > 0)
        group.factor = theirs.integer("network_args.factor");
    return group;
}

void importRankAndAlpha(ForeignSettings& theirs, Group& group, const std::string& rankKey,
                        const std::string& alphaKey) {
    if (!group.isAdapter())
        return;
    group.rank = theirs.integer(rankKey, 4);
    const double alpha = theirs.number(alphaKey, 1);
    group.alpha = alpha != 0 ? alpha : static_cast<double>(group.rank);
    if (group.method == methodSpec("lokr") && (group.rank > 1024 || theirs.flag("network_args.full_matrix"))) {
        useFullMatrix(group);
        theirs.markChanged(rankKey,
                           "The rank is 1024, the most, which leaves tiles of up to 2048 rows and columns whole.");
    }
}

Group partOf(ForeignSettings& theirs, Group group, const std::string& part, const Patterns& match) {
    group.name = part == "unet" ? part : "text";
    group.match = match;
    const std::vector<double> rates = theirs.numbers(part + "_lr");
    group.learningRate = rates.empty() ? theirs.number("learning_rate", 2e-6) : rates.front();
    if (std::ranges::count(rates, group.learningRate) < std::ssize(rates))
        theirs.markChanged(part + "_lr", "Both text encoders use the first learning rate. To separate them, give "
                                         "`text_encoder_2.*` a group of its own.");
    if (group.method == methods::lora() || group.method == methods::dora())
        for (const std::string& key :
             {concat("network_args.loraplus_lr_ratio"), concat("network_args.loraplus_", part, "_lr_ratio")})
            if (theirs.isOn(key))
                group.loraPlus = theirs.number(key);
    return group;
}

void addUnetGroups(Conversion& conversion, const Group& unet, const Patterns& convolutions, bool isLycoris) {
    ForeignSettings& theirs = conversion.theirs;
    conversion.groups.push_back(unet);
    if (convolutions.empty())
        return;
    Group convGroup = unet;
    const auto keyOr = [&](const char* key, const char* other) { return theirs.isOn(key) || !isLycoris ? key : other; };
    importRankAndAlpha(theirs, convGroup, keyOr("network_args.conv_dim", "network_dim"),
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
    ForeignSettings& theirs = conversion.theirs;
    const bool isLycoris = theirs.text("network_module").starts_with("lycoris");
    Group shared = adapterOf(theirs, methodOf(theirs, isLycoris));
    importRankAndAlpha(theirs, shared, "network_dim", "network_alpha");
    const Layers layers = isLycoris ? lycorisLayers(theirs) : kohyaLayers(theirs);
    const bool unetOnly = theirs.flag("network_train_unet_only");
    const bool textOnly = theirs.flag("network_train_text_encoder_only");
    if (unetOnly || !textOnly)
        addUnetGroups(conversion, partOf(theirs, shared, "unet", layers.linear), layers.convolutions, isLycoris);
    if ((textOnly || !unetOnly) && !layers.text.empty())
        conversion.groups.push_back(partOf(theirs, shared, "text_encoder", layers.text));
    if (shared.method == methods::full())
        theirs.markChanged("network_args.algo",
                           "The layers are trained in full, with their norms, and not as an adapter.");
}

void importEmbedding(Conversion& conversion) {
    ForeignSettings& theirs = conversion.theirs;
    conversion.groups.push_back({.name = "word",
                                 .method = methods::embedding(),
                                 .learningRate = theirs.number("learning_rate", 2e-6),
                                 .token = theirs.text("token_string"),
                                 .startsAs = theirs.text("init_word"),
                                 .vectors = theirs.integer("num_vectors_per_token", 1)});
}

// Of kohya's three full fine-tuning scripts, only DreamBooth's trains the text encoder by default.
void importFullFineTune(Conversion& conversion, bool isXl) {
    ForeignSettings& theirs = conversion.theirs;
    const double rate = theirs.number("learning_rate", 2e-6);
    const auto add = [&](const char* name, const char* match, const char* rateKey) {
        conversion.groups.push_back(
            {.name = name, .method = methods::full(), .match = {match}, .learningRate = theirs.number(rateKey, rate)});
    };
    add("unet", "unet.*", "learning_rate");
    const bool isDreamBooth = !isXl && !theirs.has("in_json") && !theirs.isOn("fine_tune");
    const int64_t stop = isDreamBooth ? theirs.integer("stop_text_encoder_training") : 0;
    if (isDreamBooth ? stop < 0 : !theirs.flag("train_text_encoder"))
        return;
    add("text", "text_encoder.*", isXl ? "learning_rate_te1" : "learning_rate_te");
    conversion.groups.back().untilStep = stop;
    if (isXl)
        add("text_2", "text_encoder_2.*", "learning_rate_te2");
}

} // namespace

void importKohyaGroups(Conversion& conversion, bool isXl) {
    ForeignSettings& theirs = conversion.theirs;
    if (theirs.has("network_module") || theirs.has("network_dim"))
        importNetwork(conversion);
    else if (!theirs.keysLike("token_string").empty())
        importEmbedding(conversion);
    else
        importFullFineTune(conversion, isXl);
    std::erase_if(conversion.groups, [](const Group& group) { return group.learningRate == 0; });
    if (conversion.groups.empty())
        throw badInput(concat(theirs.file(), " trains nothing."), "Give it a `learning_rate` above 0.");

    theirs.markUnsupportedIfOn("network_args.use_tucker network_args.use_cp network_args.use_conv_cp",
                               "Convolutions get no Tucker decomposition.");
    theirs.markUnsupportedIfOn("network_args.dora_wd", "DoRA goes only with LoRA.");
    theirs.markUnsupportedIfOn("network_args.decompose_both", "LoKr's small matrix stays whole.");
    theirs.markUnsupportedIfOn("network_args.train_norm",
                               "To train the norms, add a `full` group that matches `unet.*norm*`.");
    theirs.markUnsupportedIfOn("network_args.*block_dims network_args.*block_alphas network_args.*_lr_weight block_lr",
                               "All blocks are treated alike. Give a block a group of its own to change that.");
    theirs.markUnsupportedIfOn("network_weights weights", importWeightsRemedy);
    theirs.ignore("learning_rate learning_rate_te* unet_lr text_encoder_lr train_text_encoder network_dropout "
                  "network_dim network_alpha stop_text_encoder_training network_args.conv_dim network_args.conv_alpha "
                  "network_args.bypass_mode network_args.factor network_args.dropout");
}

} // namespace burnish
