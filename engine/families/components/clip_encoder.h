#pragma once

#include "models/component.h"
#include "nn/networks/clip.h"
#include "nn/tokenizers/clip_tokenizer.h"

namespace burnish {

// A CLIP encoder with its tokenizer, for texts of any length.
struct ClipEncoder {
    ClipEncoder(const std::string& name, const Pipeline& pipeline);

    ClipEncoder(const ClipEncoder&) = delete; // Its encoder refers to its tokenizer.
    ClipEncoder& operator=(const ClipEncoder&) = delete;
    ~ClipEncoder() = default;

    // An embedding's token matches in upper or lower case, wherever it is not part of a longer word.
    std::vector<int64_t> tokenize(const std::string& text) const;

    // [text * chunk, token]
    at::Tensor idsOf(const std::vector<std::string>& texts, int64_t chunks) const;

    // [rows]: the index of each row's first EOS token.
    at::Tensor endsOf(const at::Tensor& ids) const { return ids.eq(tokenizer.endToken()).to(at::kInt).argmax(1); }

    NetworkComponent<ClipTextEncoder, ClipConfig> encoder;
    ClipTokenizer tokenizer;
};

// [text * chunk, token, width] -> [text, length, width], as kohya joins them: the first start token, the inside of
// each chunk, and the very last state.
at::Tensor joinChunks(const at::Tensor& states, int64_t chunks);

} // namespace burnish
