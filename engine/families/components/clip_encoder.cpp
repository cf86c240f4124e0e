#include "families/components/clip_encoder.h"

#include "recipe/embedding_token.h"

namespace burnish {
namespace {

ClipConfig configOf(const std::string& name, const Pipeline& pipeline, const ClipEncoder* owner) {
    ClipConfig config(pipeline.parts.at(name).config,
                      /*pools=*/pipeline.spec(name).classes.front() == "CLIPTextModelWithProjection");
    config.tokenize = [owner](const std::string& text) { return owner->tokenizer.tokenize(text); };
    return config;
}

} // namespace

ClipEncoder::ClipEncoder(const std::string& name, const Pipeline& pipeline)
    : encoder(name, pipeline, configOf(name, pipeline, this)),
      tokenizer(pipeline.tokenizers.at(name), encoder.config().vocabularySize, encoder.config().positions,
                pipeline.settings.exclamationPads) {}

std::vector<int64_t> ClipEncoder::tokenize(const std::string& text) const {
    if (!encoder.isLoaded())
        return tokenizer.tokenize(text);
    struct Mention {
        size_t length = 0;
        int64_t firstId = 0;
        int64_t vectors = 0;
    };
    std::map<size_t, Mention> mentions; // By offset. At the same offset, the longest token wins.
    int64_t nextId = encoder.config().vocabularySize;
    for (const auto& [token, vectors] : encoder.network().embeddings()) {
        for (const size_t offset : findToken(token, text))
            mentions[offset] = {token.size(), nextId, vectors.size(0)};
        nextId += vectors.size(0);
    }

    std::vector<int64_t> ids;
    size_t done = 0;
    for (const auto& [offset, mention] : mentions) {
        if (offset < done)
            continue;
        std::ranges::copy(tokenizer.tokenize(text.substr(done, offset - done)), std::back_inserter(ids));
        for (int64_t index = 0; index < mention.vectors; ++index)
            ids.push_back(mention.firstId + index);
        done = offset + mention.length;
    }
    std::ranges::copy(tokenizer.tokenize(text.substr(done)), std::back_inserter(ids));
    return ids;
}

at::Tensor ClipEncoder::idsOf(const std::vector<std::string>& texts, int64_t chunks) const {
    std::vector<at::Tensor> ids;
    for (const std::string& text : texts) {
        const std::vector<int64_t> tokens = tokenize(text);
        for (int64_t index = 0; index < chunks; ++index)
            ids.push_back(at::tensor(tokenizer.chunk(tokens, index)));
    }
    return at::stack(ids);
}

at::Tensor joinChunks(const at::Tensor& states, int64_t chunks) {
    if (chunks == 1)
        return states;
    const at::Tensor byText = states.unflatten(0, {-1, chunks});
    return at::cat(
        {byText.select(1, 0).slice(1, 0, 1), byText.slice(2, 1, -1).flatten(1, 2), byText.select(1, -1).slice(1, -1)},
        1);
}

} // namespace burnish
