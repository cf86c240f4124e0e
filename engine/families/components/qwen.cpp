#include "families/components/qwen.h"

#include "compute/host_to_device.h"
#include "core/text.h"
#include "models/files/name_table.h"
#include "models/files/single_file.h"

namespace burnish {
namespace {

constexpr int64_t widthOf4B = 2560;

nlohmann::json inferQwenDecoder(const WeightFiles& weights) {
    const int64_t headDim = shapeOf(weights, "model.layers.0.self_attn.q_norm", 1)[0];
    return {{"tie_word_embeddings", !hasModule(weights.tensors, "lm_head")},
            {"vocab_size", shapeOf(weights, "model.embed_tokens")[0]},
            {"hidden_size", shapeOf(weights, "model.embed_tokens")[1]},
            {"intermediate_size", shapeOf(weights, "model.layers.0.mlp.up_proj")[0]},
            {"head_dim", headDim},
            {"num_attention_heads", shapeOf(weights, "model.layers.0.self_attn.q_proj")[0] / headDim},
            {"num_key_value_heads", shapeOf(weights, "model.layers.0.self_attn.k_proj")[0] / headDim},
            {"num_hidden_layers", countModules(weights.tensors, "model.layers")}};
}

InferredConfig inferQwen3(const WeightFiles& weights) {
    nlohmann::json config = inferQwenDecoder(weights);
    config["model_type"] = "qwen3";
    config["architectures"] = nlohmann::json::array({"Qwen3ForCausalLM"});
    return {config, {{"rope_theta", 1'000'000}}};
}

// Only the language model is read. The vision tower's config is the 4B model's, so that transformers loads an export.
InferredConfig inferQwen3Vl(const WeightFiles& weights) {
    nlohmann::json text = inferQwenDecoder(weights);
    text["rope_theta"] = 5'000'000;
    const nlohmann::json vision{{"depth", 24},
                                {"hidden_size", 1024},
                                {"intermediate_size", 4096},
                                {"out_hidden_size", widthOf4B},
                                {"deepstack_visual_indexes", {5, 11, 17}}};
    return {{{"model_type", "qwen3_vl"},
             {"architectures", nlohmann::json::array({"Qwen3VLForConditionalGeneration"})},
             {"tie_word_embeddings", text["tie_word_embeddings"]},
             {"text_config", text}},
            {{"vision_config", vision}}};
}

// Qwen3 and Qwen3-VL of one size have the same decoder shapes, and other weights.
bool isVisionLanguageModel(const LazyTensors& tensors) {
    return std::ranges::any_of(std::array{"model.visual", "visual", "model.language_model"},
                               [&](const char* module) { return hasModule(tensors, module); });
}

LazyTensors qwen3VlFromFile(const LazyTensors& tensors, const ConfigFile* config) {
    NameTable names;
    names.add("model.visual", "visual");
    return config != nullptr || isVisionLanguageModel(tensors) ? names.toDiffusers(tensors) : LazyTensors();
}

LazyTensors qwen3VlToFile(const LazyTensors& tensors, const ConfigFile& /*config*/) {
    LazyTensors stored;
    for (const auto& [path, tensor] : tensors)
        stored[qwen3VlStoredName(path)] = tensor;
    return stored;
}

} // namespace

QwenFlowFamily::QwenFlowFamily(Pipeline files, const ModelSettings& settings, at::Device device, const Layout& layout,
                               Qwen3EncoderConfig (*readConfig)(const Pipeline&), PromptTemplate promptTemplate)
    : FlowFamily(std::move(files), settings, device, layout),
      m_qwen(textEncoderName, pipeline(), readConfig(pipeline())),
      m_tokenizer(pipeline().tokenizers.at(textEncoderName), m_qwen.config().vocabularySize,
                  std::move(promptTemplate)) {
    add(m_qwen);
}

int64_t QwenFlowFamily::countTokens(const std::string& text) const {
    return std::ssize(m_tokenizer.tokenize(text)) - m_tokenizer.droppedTokens();
}

QwenFlowFamily::Encoded QwenFlowFamily::encodeWithQwen(const std::vector<std::string>& texts, int64_t length) const {
    const int64_t dropped = m_tokenizer.droppedTokens();
    Tensors rows;
    Shape lengths;
    for (const std::string& text : texts) {
        std::vector<int64_t> ids = m_tokenizer.tokenize(text, info().maxTokens);
        lengths.push_back(std::ssize(ids));
        ids.resize(dropped + length, m_tokenizer.padding());
        rows.push_back(at::tensor(ids));
    }
    const at::Tensor states = qwen()(upload(at::stack(rows), device()), at::tensor(lengths));
    return {toAutocastType(states.narrow(1, dropped, length)), at::tensor(lengths) - dropped};
}

std::string QwenFlowFamily::textFingerprint() const {
    return m_tokenizer.fingerprint() + join(m_qwen.config().outputLayers, " ");
}

void QwenFlowFamily::requireTextWidth(int64_t wanted) const {
    requireFit(m_qwen, "values for a token", std::ssize(m_qwen.config().outputLayers) * m_qwen.config().width, wanted);
}

ComponentSpec qwen3Component(const std::string& comfyName, PublishedFile published) {
    const std::string prefix = concat("text_encoders.", comfyName, ".transformer.");
    return {
        .name = textEncoderName,
        .role = Role::TextEncoder,
        .classes = {"Qwen3ForCausalLM"},
        .tokenizer = TokenizerSpec{.folder = "tokenizer",
                                   .className = "Qwen2Tokenizer",
                                   .isReplaceable = true,
                                   .comfyFolder = "comfy/text_encoders/qwen25_tokenizer",
                                   .hubId = qwenTokenizerId,
                                   .extraFiles = {{"chat_template.jinja", QwenTokenizer::chatTemplate()}}},
        .prefixes = {prefix},
        .markers = {"model.layers.0.self_attn.q_norm"},
        .published = std::move(published),
        .adapterNames = {.prefix = prefix, .loadsInDiffusers = false},
        .toDiffusers = [](const LazyTensors& tensors,
                          const ConfigFile*) { return isVisionLanguageModel(tensors) ? LazyTensors() : tensors; },
        .inferConfig = inferQwen3,
    };
}

ComponentSpec qwen3Of4B() {
    return qwen3Component("qwen3_4b", {"Qwen3 4B encoder",
                                       "Comfy-Org/z_image_turbo/split_files/text_encoders/qwen_3_4b.safetensors",
                                       {"qwen_3_4b", "qwen_3_4b_fp8_mixed"},
                                       "qwen3"});
}

ComponentSpec qwen3Of8B() {
    return qwen3Component("qwen3_8b", {"Qwen3 8B encoder",
                                       "Comfy-Org/flux2-klein-9B/split_files/text_encoders/qwen_3_8b.safetensors",
                                       {"qwen_3_8b", "qwen_3_8b_fp8mixed"},
                                       "qwen3"});
}

ComponentSpec qwen3VlComponent(const std::string& comfyName, PublishedFile published) {
    ComponentSpec qwen = qwen3Component(comfyName, std::move(published));
    qwen.classes = {"Qwen3VLForConditionalGeneration"};
    TokenizerSpec& tokenizer = qwen.tokenizer.value();
    tokenizer.className = "Qwen3VLProcessor";
    tokenizer.extraFiles["processor_config.json"] = R"({"processor_class": "Qwen3VLProcessor",
  "image_processor": {"image_processor_type": "Qwen2VLImageProcessor", "patch_size": 16},
  "video_processor": {"video_processor_type": "Qwen3VLVideoProcessor"}})";
    qwen.adapterNames.peftUsesStoredNames = true;
    qwen.toDiffusers = qwen3VlFromFile;
    qwen.toOriginal = qwen3VlToFile;
    qwen.storedName = qwen3VlStoredName;
    qwen.inferConfig = inferQwen3Vl;
    return qwen;
}

ComponentSpec qwen3VlOf4B() {
    return qwen3VlComponent(
        "qwen3vl_4b",
        {"Qwen3-VL 4B encoder",
         "black-forest-labs/flux-3-image-klein-comfy/text_encoders/qwen3vl_4b_int8_convrot.safetensors",
         {"qwen3vl_4b_bf16", "qwen3vl_4b_int8_convrot", "qwen3vl_4b_fp8_scaled", "qwen3vl_4b_instruct", "qwen3vl_4b"},
         "qwen3_vl"});
}

std::string qwen3VlStoredName(const std::string& path) {
    const bool isOfDecoder = path.starts_with("model.") && !path.starts_with("model.visual.");
    return isOfDecoder ? "model.language_model" + path.substr(path.find('.')) : path;
}

std::string withoutHeadPrefix(const std::string& storedName) {
    return storedName.starts_with("model.") ? storedName.substr(storedName.find('.') + 1) : storedName;
}

// Shapes do not tell which blocks feed DeepStack. The published towers have 24 blocks or 27.
nlohmann::json inferWholeQwen3Vl(const WeightFiles& weights) {
    const WeightFiles tower(weights.path, under("model.visual.", weights.tensors));
    const int64_t depth = countModules(tower.tensors, "blocks");
    nlohmann::json config = inferQwen3Vl(weights).fromShapes;
    config["vision_config"] = {{"depth", depth},
                               {"hidden_size", shapeOf(tower, "pos_embed")[1]},
                               {"num_position_embeddings", shapeOf(tower, "pos_embed")[0]},
                               {"intermediate_size", shapeOf(tower, "blocks.0.mlp.linear_fc1")[0]},
                               {"out_hidden_size", shapeOf(tower, "merger.linear_fc2")[0]},
                               {"deepstack_visual_indexes", depth == 24 ? Shape{5, 11, 17} : Shape{8, 16, 24}}};
    return config;
}

Qwen3EncoderConfig readQwenConfig(const Pipeline& pipeline, int64_t deepest) {
    const ConfigFile& file = pipeline.parts.at(textEncoderName).config;
    Qwen3EncoderConfig config(file);
    if (file.path().extension() == ".json")
        return config;
    if (config.layers < deepest && config.width >= widthOf4B)
        throw componentMismatch(pipeline, textEncoderName,
                                concat("it has ", config.layers, " layers, and this model reads ", deepest));
    config.layers += config.layers == deepest ? 1 : 0;
    return config;
}

} // namespace burnish
