#include "nn/tokenizers/qwen_tokenizer.h"

#include "core/text.h"

namespace burnish {
namespace {

constexpr const char* emptyThought = "<think>\n\n</think>\n\n";

std::string applyChatTemplate(const std::string& text) {
    return concat("<|im_start|>user\n", text, "<|im_end|>\n<|im_start|>assistant\n");
}

} // namespace

QwenTokenizer::QwenTokenizer(const TokenizerFiles& files, int64_t vocabularySize, Thinking thinking)
    : m_thinking(thinking) {
    Vocabulary vocabulary = readVocabulary(files, vocabularySize);
    vocabulary.requireIdsBelow(vocabularySize);
    for (const char* token : {"<|im_start|>", "<|im_end|>"})
        vocabulary.requireToken(token, "Qwen token");
    if (thinking == Thinking::Off && vocabulary.ids.contains("<tool_call>") && !vocabulary.ids.contains("<think>"))
        throw badInput(concat(vocabulary.source, " is Qwen2.5's tokenizer, which lacks Qwen3's `<think>`."),
                       concat("Set `model.tokenizer` to the hub id ", qwenTokenizerId, ", or update ComfyUI."),
                       {{"model.tokenizer", qwenTokenizerId}});
    m_padding =
        vocabulary.requireToken(specialToken(tokenizerConfigs(files), "pad_token", "<|endoftext|>"), "pad_token");
    m_bpe = BpeTokenizer(std::move(vocabulary), {.preTokenizer = {{qwenPattern}}});
}

std::vector<int64_t> QwenTokenizer::tokenize(const std::string& text) const {
    return m_bpe.tokenize(applyChatTemplate(text) + (m_thinking == Thinking::Off ? emptyThought : ""));
}

std::string QwenTokenizer::fingerprint() const {
    return concat(m_bpe.fingerprint(), m_padding, m_thinking == Thinking::Off ? " " : " thinking ");
}

std::string QwenTokenizer::chatTemplate() {
    return concat(applyChatTemplate("{{ messages[0].content }}"), "{% if enable_thinking is false %}", emptyThought,
                  "{% endif %}");
}

} // namespace burnish
