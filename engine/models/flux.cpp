#include "models/flux.h"

#include "compute/precision.h"
#include "compute/transfer.h"
#include "core/text.h"
#include "models/family_base.h"
#include "models/files/flux_files.h"
#include "models/flow_schedule.h"
#include "models/text_reader.h"
#include "nn/networks/autoencoder.h"
#include "nn/networks/flux_transformer.h"
#include "nn/networks/qwen3.h"
#include "nn/networks/t5.h"
#include "nn/tokenizers/qwen_tokenizer.h"
#include "nn/tokenizers/t5_tokenizer.h"

namespace burnish {
namespace {

constexpr int64_t widestMiniature = 512;

// What the two have in common, which is all but how they read a text.
class Flux : public FamilyBase {
public:
    // A token is a square of latents with this side.
    Flux(Pipeline files, const ModelSettings& settings, at::Device device, int64_t patchSide)
        : FamilyBase(std::move(files), device), m_trainingGuidance(settings.trainingGuidance), m_patchSide(patchSide),
          m_transformer(transformerName, pipeline()), m_vae(vaeName, pipeline()),
          m_schedule(pipeline().scheduler, patchSide * m_vae.config().pixelsPerLatent(),
                     config().isFlux2 ? FlowSchedule::SamplingShift::Fitted : FlowSchedule::SamplingShift::Configured) {
        add(Role::Denoiser, m_transformer);
        add(Role::Autoencoder, m_vae);
        reviewSettings(settings);
        const AutoencoderConfig& vae = m_vae.config();
        if (config().isFlux2 != (pipeline().architecture == Architecture::Flux2))
            throw mismatch(m_transformer, "it is that of another version of FLUX");
        requireFit(m_vae, "latent channels", vae.latentChannels(), config().channels / patchSide / patchSide);

        const bool isMiniature = config().width() <= widestMiniature;
        const int64_t sideStep = patchSide * vae.pixelsPerLatent();
        m_facts = {.preset = isMiniature ? "flux-miniature" : "",
                   .prediction = Prediction::Flow,
                   .resolution = isMiniature ? std::max<int64_t>(64, sideStep) : 1024,
                   .sideStep = sideStep,
                   .pixelsPerLatent = vae.pixelsPerLatent(),
                   .latentChannels = vae.latentChannels(),
                   .tokensPerChunk = INT32_MAX,
                   .mostTokens = std::min<int64_t>(4096, pipeline().index.count(textTokensKey, 512))};
    }

    const ModelFacts& facts() const final { return m_facts; }
    const NoiseSchedule& schedule() const final { return m_schedule; }

    at::Tensor encodeImages(const at::Tensor& pixels) const final { return m_vae.network().encode(pixels); }
    at::Tensor decodeLatents(const at::Tensor& latents) const final { return m_vae.network().decode(latents); }

    at::Tensor predict(const at::Tensor& noisy, const at::Tensor& times, const Conditioning& conditioning) const final {
        return run(noisy, times, conditioning, m_trainingGuidance);
    }

    // A model that embeds the guidance is told of it, and any other steers away from the negative, if it has one.
    at::Tensor guide(const at::Tensor& noisy, const at::Tensor& times, const Conditioning& prompt,
                     const Conditioning& negative, double guidance) const final {
        if (negative.empty() || guidance <= 1)
            return run(noisy, times, prompt, guidance);
        return at::lerp(predict(noisy, times, negative).to(at::kFloat), predict(noisy, times, prompt).to(at::kFloat),
                        guidance);
    }

protected:
    const FluxConfig& config() const { return m_transformer.config(); }

    // Once the text encoders are added. `preset` is for the published size.
    void complete(const ModelSettings& settings, const char* preset, bool readsNegative) {
        useRandomWeights(settings.random);
        if (m_facts.preset.empty())
            m_facts.preset = preset;
        m_facts.readsNegative = readsNegative;
        m_facts.idleKeys = keysOfAbsentParts();
        m_facts.idleKeys.insert({"model.family", "model.prediction", "model.convert_prediction", "model.clip_skip",
                                 "model.exclamation_pads", "model.zero_terminal_snr"});
        if (!config().isFlux2)
            m_facts.idleKeys.insert("model.distilled");
        if (!config().embedsGuidance)
            m_facts.idleKeys.insert("model.training_guidance");
        if (!readsNegative)
            m_facts.idleKeys.insert("preview.negative");
    }

    void requireFit(const Component& part, const char* what, int64_t given, int64_t wanted) const {
        if (given != wanted)
            throw mismatch(
                part, concat("it gives ", given, " ", what, ", and ", m_transformer.file().path(), " takes ", wanted));
    }

    // The transformer would round them so anyway, and the cache holds half as much.
    at::Tensor asRead(const at::Tensor& states) const { return states.to(Autocast::typeOn(device())); }

private:
    Error mismatch(const Component& part, const std::string& cause) const {
        return fluxPartsWanted(concat(part.file().path(), " is not the ", part.name(), " of this model: ", cause, "."),
                               {part.name()}, pipeline());
    }

    void reviewSettings(const ModelSettings& settings) {
        if (settings.prediction != Prediction::Auto && settings.prediction != Prediction::Flow)
            throw badInput(concat("`model.prediction` is not flow, but ", settings.base, " is a flow model."),
                           "Set it to `auto`.", {{"model.prediction", "auto"}});
        if (settings.clipSkip > 1)
            warn("`model.clip_skip` does nothing for FLUX.");
        if (settings.zeroTerminalSnr)
            warn("`model.zero_terminal_snr` does nothing for FLUX, which always ends in pure noise.");
        if (settings.trainingGuidance != 1 && !config().embedsGuidance)
            warn("`model.training_guidance` does nothing, since this model has no guidance built in.");
    }

    at::Tensor run(const at::Tensor& noisy, const at::Tensor& times, const Conditioning& told, double guidance) const {
        const FluxTransformer& transformer = m_transformer.network();
        return m_patchSide == 1 ? transformer(noisy, times, told, guidance)
                                : fromPatches(transformer(toPatches(noisy), times, told, guidance));
    }

    double m_trainingGuidance;
    int64_t m_patchSide;
    NetworkComponent<FluxTransformer, FluxConfig> m_transformer;
    NetworkComponent<Autoencoder, AutoencoderConfig> m_vae;
    FlowSchedule m_schedule;
    ModelFacts m_facts;
};

// T5 gives a state for each token, and CLIP sums up as much of the text as it can take.
class Flux1 final : public Flux {
public:
    Flux1(Pipeline files, const ModelSettings& settings, at::Device device)
        : Flux(std::move(files), settings, device, 2), m_clip(textName, pipeline()), m_t5(secondTextName, pipeline()),
          m_tokenizer(pipeline().tokenizers.at(secondTextName), m_t5.config().vocabularySize) {
        add(Role::TextEncoder, m_clip.encoder);
        add(Role::TextEncoder, m_t5);
        requireFit(m_clip.encoder, "values for a text", m_clip.encoder.config().width, config().pooledWidth);
        requireFit(m_t5, "values for a token", m_t5.config().width, config().textWidth);
        complete(settings, config().embedsGuidance ? "flux1" : "flux-distilled", !config().embedsGuidance);
    }

    std::string cacheKey(Role role) const override {
        return concat(FamilyBase::cacheKey(role),
                      role == Role::TextEncoder
                          ? concat(m_clip.tokenizer.fingerprint(), m_tokenizer.fingerprint(), facts().mostTokens)
                          : "");
    }

    int64_t countTokens(const std::string& text) const override { return std::ssize(m_tokenizer.tokenize(text)); }

    Conditioning encodeText(const std::vector<std::string>& texts) const override {
        Tensors rows;
        for (const std::string& text : texts) {
            std::vector<int64_t> ids = m_tokenizer.tokenize(text);
            if (std::ssize(ids) > facts().mostTokens)
                ids[facts().mostTokens - 1] = ids.back(); // The end token stays.
            ids.resize(facts().mostTokens, m_tokenizer.padding());
            rows.push_back(at::tensor(ids));
        }
        const ClipTextEncoder& clip = m_clip.encoder.network();
        const at::Tensor clipIds = upload(m_clip.idsOf(texts, 1), device());
        return {{"text", asRead(m_t5.network()(upload(at::stack(rows), device())))},
                {"pooled", clip.pooled(clip(clipIds, 1), 1, m_clip.endsOf(clipIds))}};
    }

    // As in diffusers, schnell is guided only if it is given something to steer away from.
    Conditioning encodeNegative(const std::string& text) const override {
        return facts().readsNegative && !text.empty() ? encodeText({text}) : Conditioning();
    }

private:
    TextReader m_clip;
    NetworkComponent<T5Encoder, T5Config> m_t5;
    T5Tokenizer m_tokenizer;
};

// Its VAE gives whole patches.
class Flux2Klein final : public Flux {
public:
    Flux2Klein(Pipeline files, const ModelSettings& settings, at::Device device)
        : Flux(std::move(files), settings, device, 1), m_qwen(textName, pipeline()),
          m_tokenizer(pipeline().tokenizers.at(textName), m_qwen.config().vocabularySize) {
        add(Role::TextEncoder, m_qwen);
        requireFit(m_qwen, "values for a token", Qwen3Config::statesRead * m_qwen.config().width, config().textWidth);
        const bool isDistilled = pipeline().index.flag(distilledKey, false);
        complete(settings, isDistilled ? "flux-distilled" : "flux2", !isDistilled);
    }

    std::string cacheKey(Role role) const override {
        return concat(FamilyBase::cacheKey(role),
                      role == Role::TextEncoder ? concat(m_tokenizer.fingerprint(), facts().mostTokens) : "");
    }

    int64_t countTokens(const std::string& text) const override { return std::ssize(m_tokenizer.tokenize(text)); }

    Conditioning encodeText(const std::vector<std::string>& texts) const override {
        Tensors rows;
        Shape lengths;
        for (const std::string& text : texts) {
            std::vector<int64_t> ids = m_tokenizer.tokenize(text);
            lengths.push_back(std::ssize(ids));
            ids.resize(facts().mostTokens, m_tokenizer.padding());
            rows.push_back(at::tensor(ids));
        }
        return {{"text", asRead(m_qwen.network()(upload(at::stack(rows), device()), at::tensor(lengths)))}};
    }

    Conditioning encodeNegative(const std::string& text) const override {
        return facts().readsNegative ? encodeText({text}) : Conditioning();
    }

private:
    NetworkComponent<Qwen3Encoder, Qwen3Config> m_qwen;
    QwenTokenizer m_tokenizer;
};

} // namespace

std::unique_ptr<Family> openFlux(Pipeline pipeline, const ModelSettings& settings, at::Device device) {
    if (pipeline.architecture == Architecture::Flux1)
        return std::make_unique<Flux1>(std::move(pipeline), settings, device);
    return std::make_unique<Flux2Klein>(std::move(pipeline), settings, device);
}

} // namespace burnish
