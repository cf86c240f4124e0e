#include "models/files/embedding_files.h"

#include "core/text.h"
#include "recipe/embedding_token.h"

namespace burnish {
namespace {

constexpr std::string_view bundle = "bundle_emb.";
constexpr const char* triggerKey = "modelspec.trigger_phrase";
constexpr const char* tokenEmbedding = ".embeddings.token_embedding";

// The text encoder that an embedding file's key refers to, or empty.
std::string encoderFor(const std::string& key) {
    if (key == "clip_g")
        return textEncoder2Name;
    static const std::set<std::string> ofFirst{"clip_l", "emb_params", "emp_params", "string_to_param.*",
                                               "*"}; // OneTrainer's has a p.
    return ofFirst.contains(key) ? textEncoderName : "";
}

// diffusers' file does not say which encoder it is for.
std::string encoderOfWidth(int64_t width, const Family* model) {
    if (model != nullptr)
        for (const auto& [name, layer] : model->metaLayers())
            if (layer->tokenize && layer->weight.tensor.size(1) == width)
                return componentOf(name);
    return textEncoderName;
}

bool isVectors(const LazyTensor& tensor) {
    return at::isFloatingType(tensor.type) && tensor.values() > 0 &&
           (tensor.shape.size() == 1 || tensor.shape.size() == 2);
}

// diffusers' file has nothing but each token's vectors, under the token.
bool isKeyedByToken(const LazyTensors& tensors) {
    static const std::set<std::string> otherKeys{"weight", "bias", "t5", "t5_out", "t5xxl"};
    return std::ranges::all_of(tensors, [&](const auto& each) {
        const auto& [name, tensor] = each;
        return isVectors(tensor) && tensor.shape.back() == tensors.begin()->second.shape.back() &&
               name.find('.') == std::string::npos && encoderFor(name).empty() && !otherKeys.contains(name);
    });
}

// Replaces the characters that are illegal in Windows file names.
std::string fileSafe(std::string token) {
    std::ranges::replace_if(
        token, [](char letter) { return std::string_view("<>*?\"|").find(letter) != std::string::npos; }, '_');
    return token;
}

std::string tokenFor(const TensorFile& file) {
    if (const auto stated = file.metadata.find(triggerKey);
        stated != file.metadata.end() && isValidToken(stated->second))
        return stated->second;
    const std::string stem = file.path.stem();
    if (!isValidToken(stem))
        throw badInput(
            concat(file.path, " is an embedding, which prompts call by its file's name, but that is not one word."),
            "Rename it, with no space, dot or comma.");
    return stem;
}

} // namespace

LazyTensors extractEmbeddings(const TensorFile& file, LazyTensors& tensors, const Family* model) {
    LazyTensors embeddings;
    const bool hasTokens = isKeyedByToken(tensors);
    for (const auto& [name, tensor] : std::exchange(tensors, {})) {
        const size_t dot = name.starts_with(bundle) ? name.find('.', bundle.size()) : std::string::npos;
        std::string encoder = encoderFor(dot == std::string::npos ? name : name.substr(dot + 1));
        std::string token = dot == std::string::npos ? "" : name.substr(bundle.size(), dot - bundle.size());
        if (hasTokens) {
            encoder = encoderOfWidth(tensor.shape.back(), model);
            token = name;
        }
        if (isEmbeddingTensor(name)) // Our own `torch` export.
            embeddings[name] = tensor;
        else if (isVectors(tensor) && !encoder.empty())
            embeddings[embeddingTensor(encoder + tokenEmbedding, isValidToken(token) ? token : tokenFor(file))] =
                tensor.reshaped({tensor.values() / tensor.shape.back(), tensor.shape.back()});
        else if (!name.starts_with("string_to_token"))
            tensors[name] = tensor;
    }
    return embeddings;
}

std::vector<std::string> embeddingsListedIn(const Metadata& metadata) {
    std::vector<std::string> tokens = split(metadata.contains(embeddingsKey) ? metadata.at(embeddingsKey) : "", ',');
    std::erase_if(tokens, std::not_fn(isValidToken));
    return tokens;
}

fs::path embeddingFileBeside(const fs::path& file, const std::string& token) {
    return file.parent_path() / concat(file.extension() == ".safetensors" ? file.stem() : file.filename(), ".",
                                       fileSafe(token), ".safetensors");
}

LazyTensors readEmbeddingsBeside(const TensorFile& file) {
    LazyTensors embeddings;
    for (const std::string& token : embeddingsListedIn(file.metadata))
        if (const fs::path path = embeddingFileBeside(file.path, token); isFile(path))
            embeddings.merge(prefixed(concat(bundle, token, "."), TensorFile(path).weights));
    return embeddings;
}

LazyTensors learnedEmbedsIn(const fs::path& folder) {
    LazyTensors embeddings;
    for (const fs::path& path : entriesOf(folder))
        if (const std::string name = path.filename(); name.starts_with("learned_embeds") &&
                                                      name.find("-steps-") == std::string::npos &&
                                                      name.ends_with(".safetensors"))
            for (const auto& [token, tensor] : TensorFile(path).weights)
                embeddings[concat(bundle, token, name.starts_with("learned_embeds_2") ? ".clip_g" : ".clip_l")] =
                    tensor;
    return embeddings;
}

std::map<std::string, LazyTensors> embeddingsByToken(const LazyTensors& tensors) {
    std::map<std::string, LazyTensors> embeddings;
    for (const auto& [name, tensor] : tensors)
        if (isEmbeddingTensor(name))
            embeddings[tokenOf(name)][name] = tensor;
    return embeddings;
}

void writeEmbeddingFile(const fs::path& file, const LazyTensors& embedding, Metadata metadata) {
    const char* firstKey = embedding.size() > 1 ? "clip_l" : "emb_params";
    LazyTensors renamed;
    for (const auto& [name, tensor] : embedding)
        renamed[componentOf(name) == textEncoder2Name ? "clip_g" : firstKey] = tensor;
    metadata[triggerKey] = tokenOf(embedding.begin()->first);
    metadata["modelspec.architecture"] += "/textual-inversion";
    streamSafetensors(file, renamed, std::move(metadata));
}

void writeLearnedEmbeds(const fs::path& folder, const LazyTensors& tensors, const Metadata& metadata) {
    const std::map<std::string, LazyTensors> embeddings = embeddingsByToken(tensors);
    createFolder(folder);
    for (const auto& [token, embedding] : embeddings)
        for (const auto& [name, tensor] : embedding)
            streamSafetensors(folder / concat("learned_embeds", componentOf(name) == textEncoder2Name ? "_2" : "",
                                              embeddings.size() > 1 ? "-" + fileSafe(token) : "", ".safetensors"),
                              {{token, tensor}}, metadata);
}

} // namespace burnish
