#include "nn/tokenizers/qwen_tokenizer.h"

#include "core/text.h"

namespace burnish {
namespace {

constexpr const char* emptyThought = "<think>\n\n</think>\n\n";

} // namespace

PromptTemplate PromptTemplate::chat() {
    return {.before = qwenUserTurn, .after = qwenAssistantTurn};
}

PromptTemplate PromptTemplate::chatWithoutThinking() {
    return {.before = qwenUserTurn, .after = concat(qwenAssistantTurn, emptyThought)};
}

QwenTokenizer::QwenTokenizer(const TokenizerFiles& files, int64_t vocabularySize, PromptTemplate promptTemplate)
    : m_template(std::move(promptTemplate)) {
    Vocabulary vocabulary = readVocabulary(files, vocabularySize);
    vocabulary.requireIdsBelow(vocabularySize);
    for (const char* token : {"<|im_start|>", "<|im_end|>"})
        vocabulary.requireToken(token, "Qwen token");
    if (m_template.after.ends_with(emptyThought) && vocabulary.ids.contains("<tool_call>") &&
        !vocabulary.ids.contains("<think>"))
        throw badInput(concat(vocabulary.source, " is Qwen2.5's tokenizer, which lacks Qwen3's `<think>`."),
                       concat("Set `model.tokenizer` to the hub id ", qwenTokenizerId, ", or update ComfyUI."),
                       {{"model.tokenizer", qwenTokenizerId}});
    m_padding =
        vocabulary.requireToken(specialToken(tokenizerConfigs(files), "pad_token", "<|endoftext|>"), "pad_token");
    m_bpe = BpeTokenizer(std::move(vocabulary), {.preTokenizer = {{qwenPattern}}});
    m_droppedTokens = std::ssize(m_bpe.tokenize(m_template.dropped));
    m_keptTokens = m_template.keepsEnd ? std::ssize(m_bpe.tokenize(m_template.after)) : 0;
}

std::vector<int64_t> QwenTokenizer::tokenize(const std::string& text, int64_t limit) const {
    std::vector<int64_t> ids = m_bpe.tokenize(concat(m_template.dropped, m_template.before, text, m_template.after));
    if (const int64_t excess = std::ssize(ids) - m_droppedTokens - limit; excess > 0) {
        const auto end = ids.end() - std::min(m_keptTokens, limit);
        ids.erase(end - excess, end);
    }
    return ids;
}

std::string QwenTokenizer::fingerprint() const {
    return concat(m_bpe.fingerprint(), m_padding, m_template.dropped, " ", m_template.before, " ", m_template.after);
}

std::string QwenTokenizer::chatTemplate() {
    return concat(
        "{% for message in messages %}<|im_start|>{{ message.role }}\n",
        "{{ message.content if message.content is string else message.content | map(attribute='text') | join }}",
        "<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n",
        "{% if enable_thinking is false %}", emptyThought, "{% endif %}{% endif %}");
}

} // namespace burnish
