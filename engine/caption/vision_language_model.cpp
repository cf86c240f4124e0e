#include "caption/vision_language_model.h"

#include "compute/precision.h"
#include "compute/vram_budget.h"
#include "core/text.h"
#include "data/generated_caption.h"
#include "hub/caption_models.h"

namespace burnish {
namespace {

std::optional<Weights> headOf(const CaptionerFiles& files, WeightReader& reader) {
    const bool isTied =
        files.config.flag("tie_word_embeddings", false) && !files.weights.tensors.contains("lm_head.weight");
    return isTied ? std::nullopt : std::optional(Weights(reader) / "lm_head");
}

Vocabulary vocabularyOf(const CaptionerFiles& files) {
    const int64_t size = DecoderConfig(files.config).vocabularySize;
    Vocabulary vocabulary = readVocabulary({files.folder}, size);
    vocabulary.requireIdsBelow(size);
    return vocabulary;
}

} // namespace

VisionLanguageModel::VisionLanguageModel(const CaptionerFiles& files, WeightReader& reader, const ChatFormat& format)
    : VisionLanguageModel(files, reader, format, vocabularyOf(files)) {}

VisionLanguageModel::VisionLanguageModel(const CaptionerFiles& files, WeightReader& reader, const ChatFormat& format,
                                         const Vocabulary& vocabulary)
    : m_device(files.device), m_precision(files.precision),
      m_imageToken(vocabulary.requireToken(format.imageToken, "image token")),
      m_tokenizer(vocabulary, {.preTokenizer = {{format.wordPattern}}}), m_decoder(vocabulary),
      m_model(Weights(reader) / "model", headOf(files, reader), files.config, files.device) {
    for (const char* token : format.stopTokens)
        m_stopTokens.insert(vocabulary.requireToken(token, "stop token"));
}

// A step of decoding is bound by reading the weights, so a batch costs little more than one image. On a CPU the vision
// tower takes most of the time, and a larger batch would only delay its captions.
size_t VisionLanguageModel::maxBatchSize() const {
    if (m_device.is_cpu())
        return 8;
    constexpr int64_t tokensPerImage = 2048; // With room for the activations.
    const DecoderConfig& config = m_model.config();
    const uint64_t cacheBytes =
        tokensPerImage * config.layers * 2 * config.kvHeads * config.headDim * c10::elementSize(typeOf(m_precision));
    releaseCachedMemory(m_device);
    const uint64_t freeBytes = std::max(memoryOf(m_device).freeBytes, captionWorkingBytes) - captionWorkingBytes;
    return std::min<uint64_t>(1 + freeBytes / cacheBytes, 32);
}

LmPrompt VisionLanguageModel::tokenizeChat(const std::string& chat, int64_t placeholders, Tensors imageTokens) const {
    const int64_t total = imageTokens.front().size(1);
    Shape ids;
    Shape places;
    for (const int64_t id : m_tokenizer.tokenize(chat)) {
        const bool isPlaceholder = id == m_imageToken && std::ssize(places) < total;
        for (int64_t copy = 0; copy < (isPlaceholder ? total / placeholders : 1); ++copy) {
            if (isPlaceholder)
                places.push_back(std::ssize(ids));
            ids.push_back(id);
        }
    }
    return {at::tensor(ids), at::arange(std::ssize(ids)).unsqueeze(1), at::tensor(places), std::move(imageTokens)};
}

void VisionLanguageModel::generate(std::span<const CaptionQuery> queries, GenerationOptions options) const {
    const NoGradGuard noGradients;
    const Autocast autocast(m_device, m_precision);
    std::vector<LmPrompt> prompts;
    for (const CaptionQuery& query : queries) {
        options.checkCancelled();
        prompts.push_back(promptFor(query, options.checkCancelled));
    }
    options.stopTokens = m_stopTokens;
    m_model.generate(prompts, options);
}

void VisionLanguageModel::caption(std::span<const CaptionQuery> queries, const CaptionOptions& options,
                                  const OnCaption& onCaption) {
    generate(queries, {.maxTokens = options.maxTokens,
                       .checkCancelled = options.checkCancelled,
                       .onFinished = [&](size_t query, const Generation& generation) {
                           const std::string text = m_decoder.decode(generation.ids);
                           onCaption(query, trimmed(text).empty()
                                                ? ""
                                                : captionFrom({queries[query].opening + text, generation.wasCut}));
                       }});
}

} // namespace burnish
