#include "families/stable_diffusion/stable_diffusion.h"

#include "compute/host_to_device.h"
#include "core/text.h"

#include <nlohmann/json.hpp>

namespace burnish {

StableDiffusion::StableDiffusion(Pipeline files, const ModelSettings& settings, at::Device device,
                                 const nlohmann::json& schedulerOverrides)
    : FamilyBase(std::move(files), device), m_clipSkip(pipeline().settings.clipSkip.value()),
      m_unet(unetName, pipeline()), m_vae(vaeName, pipeline()),
      m_schedule(pipeline().scheduler.with(schedulerOverrides), settings) {
    add(m_unet);
    add(m_vae);
    for (const auto& [name, tokenizer] : pipeline().tokenizers)
        add(m_textEncoders.emplace_back(name, pipeline()).encoder);
    requireMatchingParts();
    useRandomWeights();
    recordSchedule(m_schedule);

    constexpr int64_t largestMiniature = 128;
    const int64_t resolution = m_unet.config().sampleSize * m_vae.config().pixelsPerLatent();
    m_info = {
        .preset = resolution <= largestMiniature ? "miniature" : pipeline().family->preset,
        .prediction = m_schedule.prediction(),
        .resolution = resolution,
        .sizeMultiple = m_vae.config().pixelsPerLatent(),
        .pixelsPerLatent = m_vae.config().pixelsPerLatent(),
        .latentChannels = m_vae.config().latentChannels(),
        .tokensPerChunk = static_cast<int64_t>(m_textEncoders.front().tokenizer.capacity()),
        .unusedKeys = pipeline().family->unusedKeys(),
    };
    if (settings.base == starterModel)
        m_info.preset = settings.base;
}

std::string StableDiffusion::cacheKey(Role role) const {
    std::string state = FamilyBase::cacheKey(role);
    if (role == Role::TextEncoder)
        for (const ClipEncoder& text : m_textEncoders)
            state += concat(text.tokenizer.fingerprint(), m_clipSkip);
    return state;
}

int64_t StableDiffusion::countTokens(const std::string& text) const {
    int64_t maxTokens = 0;
    for (const ClipEncoder& textEncoder : m_textEncoders)
        maxTokens = std::max<int64_t>(maxTokens, std::ssize(textEncoder.tokenize(text)));
    return maxTokens;
}

Conditioning StableDiffusion::encodeText(const std::vector<std::string>& texts) const {
    const int64_t chunks = chunksFor(texts);
    const ClipTextEncoder& clip = m_textEncoders.front().encoder.network();
    const at::Tensor ids = upload(m_textEncoders.front().idsOf(texts, chunks), device());
    return {{"text", joinChunks(clip.normed(clip(ids, m_clipSkip)), chunks)}};
}

// Classifier-free guidance (Ho and Salimans 2022). As in diffusers, 1 or less turns it off.
at::Tensor StableDiffusion::predictWithGuidance(const at::Tensor& noisy, const at::Tensor& times,
                                                const Conditioning& prompt, const Conditioning& negative,
                                                double guidance) const {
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

int64_t StableDiffusion::chunksFor(const std::vector<std::string>& texts) const {
    int64_t chunks = 1;
    for (const std::string& text : texts)
        chunks = std::max(chunks, m_info.chunksFor(countTokens(text)));
    return chunks;
}

void StableDiffusion::requireMatchingParts() const {
    const UnetConfig& unet = m_unet.config();
    const int64_t latentChannels = m_vae.config().latentChannels();
    const std::string channels = concat("the ", latentChannels, " latent channels of ", m_vae.file().path());
    if (unet.inChannels != latentChannels)
        throw m_unet.file().unsupported("in_channels", channels);
    if (unet.outChannels != latentChannels)
        throw m_unet.file().unsupported("out_channels", channels);
    m_vae.file().requireDefaults(R"({"shift_factor": 0})"); // diffusers' pipelines for these would ignore it.

    int64_t width = 0;
    for (const ClipEncoder& text : m_textEncoders) {
        const ClipConfig& clip = text.encoder.config();
        width += clip.width;
        if (m_clipSkip > clip.layers)
            throw badInput(concat("`model.clip_skip` is ", m_clipSkip, ", but the text encoder has ",
                                  counted(clip.layers, "layer"), "."),
                           "Lower it.", {{"model.clip_skip", "1"}});
        if (text.tokenizer.capacity() != m_textEncoders.front().tokenizer.capacity())
            throw text.encoder.file().unsupported("max_position_embeddings", "that of the first encoder");
    }
    const auto& last = m_textEncoders.back().encoder;
    if (unet.textWidth != width)
        throw m_unet.file().unsupported(
            "cross_attention_dim",
            concat("the width ", width, " of ", last.file().path(), m_textEncoders.size() > 1 ? " and the first" : ""));
    if ((unet.pooledWidth > 0) != (m_textEncoders.size() > 1))
        throw m_unet.file().unsupported("addition_embed_type", "text_time in SDXL, and null in the others");
    if (unet.pooledWidth != last.config().pooledWidth)
        throw last.file().unsupported("projection_dim", concat("the ", unet.pooledWidth, " that the UNet takes"));
}

} // namespace burnish
