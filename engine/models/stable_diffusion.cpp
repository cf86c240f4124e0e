#include "models/stable_diffusion.h"

#include "compute/transfer.h"
#include "core/text.h"
#include "models/discrete_schedule.h"
#include "models/family_base.h"
#include "models/text_reader.h"
#include "nn/networks/autoencoder.h"
#include "nn/networks/unet.h"

#include <deque>
#include <nlohmann/json.hpp>

namespace burnish {
namespace {

constexpr int64_t largestMiniature = 128;

class StableDiffusion : public FamilyBase {
public:
    // `scheduling` overrules the scheduler's config, as diffusers' pipeline does.
    StableDiffusion(Pipeline files, const ModelSettings& settings, at::Device device, const nlohmann::json& scheduling)
        : FamilyBase(std::move(files), device), m_clipSkip(pipeline().settings.clipSkip.value()),
          m_unet(unetName, pipeline()), m_vae(vaeName, pipeline()),
          m_schedule(pipeline().scheduler.with(scheduling), settings) {
        add(Role::Denoiser, m_unet);
        add(Role::Autoencoder, m_vae);
        for (const auto& [name, tokenizer] : pipeline().tokenizers)
            add(Role::TextEncoder, m_texts.emplace_back(name, pipeline()).encoder);
        requireMatchingParts();
        useRandomWeights(settings.random);
        follow(m_schedule);

        const int64_t resolution = m_unet.config().sampleSize * m_vae.config().pixelsPerLatent();
        const char* fullSize = m_texts.size() > 1 ? "sdxl" : "sd";
        m_facts = {
            .preset = resolution <= largestMiniature ? "miniature" : fullSize,
            .prediction = m_schedule.prediction(),
            .resolution = resolution,
            .sideStep = m_vae.config().pixelsPerLatent(),
            .pixelsPerLatent = m_vae.config().pixelsPerLatent(),
            .latentChannels = m_vae.config().latentChannels(),
            .tokensPerChunk = static_cast<int64_t>(m_texts.front().tokenizer.capacity()),
            .idleKeys = keysOfAbsentParts(),
        };
        m_facts.idleKeys.insert({"model.tokenizer", "model.text_tokens", "model.training_guidance", "model.distilled"});
        if (settings.base == starterModel)
            m_facts.preset = settings.base;
    }

    const ModelFacts& facts() const override { return m_facts; }
    const NoiseSchedule& schedule() const override { return m_schedule; }

    std::string cacheKey(Role role) const override {
        std::string state = FamilyBase::cacheKey(role);
        if (role == Role::TextEncoder)
            for (const TextReader& text : m_texts)
                state += concat(text.tokenizer.fingerprint(), m_clipSkip);
        return state;
    }

    int64_t countTokens(const std::string& text) const override {
        int64_t most = 0;
        for (const TextReader& reader : m_texts)
            most = std::max<int64_t>(most, std::ssize(reader.tokenize(text)));
        return most;
    }

    Conditioning encodeText(const std::vector<std::string>& texts) const override {
        const int64_t chunks = chunksFor(texts);
        const ClipTextEncoder& clip = m_texts.front().encoder.network();
        const at::Tensor ids = upload(m_texts.front().idsOf(texts, chunks), device());
        return {{"text", joinChunks(clip.normed(clip(ids, m_clipSkip)), chunks)}};
    }

    at::Tensor encodeImages(const at::Tensor& pixels) const override { return m_vae.network().encode(pixels); }

    at::Tensor decodeLatents(const at::Tensor& latents) const override { return m_vae.network().decode(latents); }

    at::Tensor predict(const at::Tensor& noisy, const at::Tensor& times,
                       const Conditioning& conditioning) const override {
        return m_unet.network()(noisy, times, conditioning);
    }

    // Classifier-free guidance (Ho and Salimans 2022). As in diffusers, 1 or less turns it off.
    at::Tensor guide(const at::Tensor& noisy, const at::Tensor& times, const Conditioning& prompt,
                     const Conditioning& negative, double guidance) const override {
        if (guidance <= 1)
            return predict(noisy, times, prompt);
        if (!prompt.at("text").is_same_size(negative.at("text"))) // One has more chunks, so they cannot share a batch.
            return at::lerp(predict(noisy, times, negative), predict(noisy, times, prompt), guidance);
        Conditioning both;
        for (const auto& [name, tensor] : prompt)
            both[name] = at::cat({negative.at(name), tensor});
        const auto predictions = predict(at::cat({noisy, noisy}), at::cat({times, times}), both).chunk(2);
        return predictions[0] + guidance * (predictions[1] - predictions[0]);
    }

protected:
    int64_t chunksFor(const std::vector<std::string>& texts) const {
        int64_t chunks = 1;
        for (const std::string& text : texts)
            chunks = std::max(chunks, m_facts.chunksFor(countTokens(text)));
        return chunks;
    }

    const std::deque<TextReader>& readers() const { return m_texts; }
    int64_t clipSkip() const { return m_clipSkip; }

private:
    void requireMatchingParts() const {
        const UnetConfig& unet = m_unet.config();
        const int64_t latentChannels = m_vae.config().latentChannels();
        const std::string channels = concat("the ", latentChannels, " latent channels of ", m_vae.file().path());
        if (unet.inChannels != latentChannels)
            throw m_unet.file().unsupported("in_channels", channels);
        if (unet.outChannels != latentChannels)
            throw m_unet.file().unsupported("out_channels", channels);
        m_vae.file().requireDefaults(R"({"shift_factor": 0})"); // diffusers' pipelines for these would ignore it.

        int64_t width = 0;
        for (const TextReader& text : m_texts) {
            const ClipConfig& clip = text.encoder.config();
            width += clip.width;
            if (m_clipSkip > clip.layers)
                throw badInput(concat("`model.clip_skip` is ", m_clipSkip, ", but the text encoder has ",
                                      counted(clip.layers, "layer"), "."),
                               "Lower it.", {{"model.clip_skip", "1"}});
            if (text.tokenizer.capacity() != m_texts.front().tokenizer.capacity())
                throw text.encoder.file().unsupported("max_position_embeddings", "that of the first encoder");
        }
        const auto& last = m_texts.back().encoder;
        if (unet.textWidth != width)
            throw m_unet.file().unsupported(
                "cross_attention_dim",
                concat("the width ", width, " of ", last.file().path(), m_texts.size() > 1 ? " and the first" : ""));
        if ((unet.pooledWidth > 0) != (m_texts.size() > 1))
            throw m_unet.file().unsupported("addition_embed_type", "text_time in SDXL, and null in the others");
        if (unet.pooledWidth != last.config().pooledWidth)
            throw last.file().unsupported("projection_dim", concat("the ", unet.pooledWidth, " that the UNet takes"));
    }

    int64_t m_clipSkip;
    NetworkComponent<Unet, UnetConfig> m_unet;
    NetworkComponent<Autoencoder, AutoencoderConfig> m_vae;
    std::deque<TextReader> m_texts;
    DiscreteSchedule m_schedule;
    ModelFacts m_facts;
};

// Podell et al. 2023: a second text encoder, which also sums a text up, and a UNet that is told how an image was cut.
class StableDiffusionXl final : public StableDiffusion {
public:
    using StableDiffusion::StableDiffusion;

    // The states are never those of the last layer, and are not normed. The first chunk stands for the whole text.
    Conditioning encodeText(const std::vector<std::string>& texts) const override {
        const int64_t chunks = chunksFor(texts);
        const int64_t skip = std::max<int64_t>(2, clipSkip());
        const TextReader& first = readers().front();
        const TextReader& second = readers().back();
        const at::Tensor ids = upload(second.idsOf(texts, chunks), device());
        const at::Tensor states = second.encoder.network()(ids, skip);
        const at::Tensor ends = second.endsOf(ids);
        const at::Tensor both =
            at::cat({first.encoder.network()(upload(first.idsOf(texts, chunks), device()), skip), states}, 2);
        return {{"text", joinChunks(both, chunks)},
                {"pooled",
                 second.encoder.network().pooled(states, skip, ends).slice(0, 0, std::nullopt, chunks).contiguous()}};
    }

    Conditioning encodeNegative(const std::string& text) const override {
        Conditioning conditioning = encodeText({text});
        if (text.empty() && pipeline().index.flag("force_zeros_for_empty_prompt", true))
            for (const auto& [name, tensor] : conditioning)
                tensor.zero_();
        return conditioning;
    }

    Conditioning encodeCropInfo(const CropInfo& frame) const override {
        const Shape numbers{frame.original.height, frame.original.width, frame.top, frame.left,
                            frame.size.height,     frame.size.width};
        return {{"frame", at::tensor(numbers).to(at::kFloat).unsqueeze(0)}};
    }
};

} // namespace

std::unique_ptr<Family> openStableDiffusion(Pipeline pipeline, const ModelSettings& settings, at::Device device) {
    if (pipeline.architecture == Architecture::Sdxl)
        return std::make_unique<StableDiffusionXl>(std::move(pipeline), settings, device,
                                                   nlohmann::json{{"clip_sample", false}});
    return std::make_unique<StableDiffusion>(std::move(pipeline), settings, device,
                                             nlohmann::json{{"clip_sample", false}, {"steps_offset", 1}});
}

} // namespace burnish
