#include "models/text_reader.h"

namespace burnish {

TextReader::TextReader(const std::string& name, const Pipeline& pipeline)
    : encoder(name, pipeline, ClipConfig(pipeline.parts.at(name).config, /*pools=*/name == secondTextName)),
      tokenizer(pipeline.tokenizers.at(name), encoder.config().vocabularySize, encoder.config().positions) {}

at::Tensor TextReader::idsOf(const std::vector<std::string>& texts, int64_t chunks) const {
    std::vector<at::Tensor> ids;
    for (const std::string& text : texts) {
        const std::vector<int64_t> tokens = tokenizer.tokenize(text);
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
