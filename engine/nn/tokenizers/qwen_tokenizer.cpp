#include "nn/tokenizers/qwen_tokenizer.h"

#include "core/text.h"

namespace burnish {
namespace {

constexpr const char* qwenPattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

std::string applyChatTemplate(const std::string& text) {
    return concat("<|im_start|>user\n", text, "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n");
}

} // namespace

QwenTokenizer::QwenTokenizer(const TokenizerFiles& files, int64_t vocabularySize) {
    Vocabulary vocabulary = readVocabulary(files, vocabularySize);
    vocabulary.requireIdsBelow(vocabularySize);
    for (const char* token : {"<|im_start|>", "<|im_end|>"})
        vocabulary.requireToken(token, "Qwen token");
    if (vocabulary.ids.contains("<tool_call>") && !vocabulary.ids.contains("<think>"))
        throw badInput(concat(vocabulary.source, " is Qwen2.5's tokenizer, which lacks Qwen3's `<think>`."),
                       concat("Set `model.tokenizer` to the hub id ", qwenTokenizerId, ", or update ComfyUI."),
                       {{"model.tokenizer", qwenTokenizerId}});
    m_padding =
        vocabulary.requireToken(specialToken(tokenizerConfigs(files), "pad_token", "<|endoftext|>"), "pad_token");
    m_bpe = BpeTokenizer(std::move(vocabulary), {.preTokenizer = {{qwenPattern}}});
}

std::vector<int64_t> QwenTokenizer::tokenize(const std::string& text) const {
    return m_bpe.tokenize(applyChatTemplate(text));
}

std::string QwenTokenizer::fingerprint() const {
    return concat(m_bpe.fingerprint(), m_padding, " ");
}

std::string QwenTokenizer::chatTemplate() {
    return applyChatTemplate("{{ messages[0].content }}") + "\n"; // Jinja drops the last line end.
}

} // namespace burnish
