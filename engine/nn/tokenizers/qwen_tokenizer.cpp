#include "nn/tokenizers/qwen_tokenizer.h"

#include "core/text.h"
#include "nn/tokenizers/words.h"

namespace burnish {
namespace {

std::string asChat(const std::string& text) {
    return concat("<|im_start|>user\n", text, "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n");
}

} // namespace

QwenTokenizer::QwenTokenizer(const TokenizerFiles& files, int64_t vocabularySize)
    : m_vocabulary(readVocabulary(files, vocabularySize)) {
    m_vocabulary.requireWithin(vocabularySize);
    for (const char* token : {"<|im_start|>", "<|im_end|>"})
        m_vocabulary.requireToken(token, "Qwen token");
    if (m_vocabulary.ids.contains("<tool_call>") && !m_vocabulary.ids.contains("<think>"))
        throw badInput(concat(m_vocabulary.source, " is Qwen2.5's tokenizer, which lacks Qwen3's `<think>`."),
                       concat("Set `model.tokenizer` to the hub id ", qwenTokenizerId, ", or update ComfyUI."),
                       {{"model.tokenizer", qwenTokenizerId}});
    std::string padding = "<|endoftext|>";
    for (const ConfigFile& config : tokenizerConfigs(files))
        padding = config.text("pad_token", padding);
    m_padding = m_vocabulary.requireToken(padding, "pad_token");
}

std::vector<int64_t> QwenTokenizer::tokenize(const std::string& text) const {
    return m_vocabulary.tokenize(asChat(asUtf8(text)), [this](std::string_view plain, std::vector<int64_t>& ids) {
        for (const std::string& word : qwenWords(plain))
            for (const std::string& symbol : m_vocabulary.merged(byteSymbols(word)))
                if (const auto found = m_vocabulary.ids.find(symbol); found != m_vocabulary.ids.end())
                    ids.push_back(found->second);
    });
}

std::string QwenTokenizer::fingerprint() const {
    return concat(m_vocabulary.fingerprint(), m_padding, " ");
}

std::string QwenTokenizer::chatTemplate() {
    return asChat("{{ messages[0].content }}") + "\n"; // Jinja drops the last line end.
}

} // namespace burnish
