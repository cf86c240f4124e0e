#include "models/stable_diffusion.h"

#include "core/text.h"
#include "models/component.h"
#include "models/discrete_schedule.h"
#include "models/networks/autoencoder.h"
#include "models/networks/clip.h"
#include "models/networks/unet.h"
#include "models/tokenizer/clip_tokenizer.h"

namespace burnish {
namespace {

std::string presetFor(const ModelSettings& settings, int64_t resolution) {
    constexpr int64_t largestMiniature = 128;
    if (settings.base == starterModel)
        return settings.base;
    return resolution <= largestMiniature ? "miniature" : "sd";
}

class StableDiffusion final : public Family {
public:
    StableDiffusion(const fs::path& folder, const ModelSettings& settings, at::Device device)
        : m_device(device), m_clipSkip(settings.clipSkip), m_unet("unet", folder, settings.unet),
          m_vae("vae", folder, settings.vae), m_text("text_encoder", folder, settings.textEncoder),
          m_tokenizer(folder / "tokenizer", m_text.config().vocabularySize, m_text.config().positions),
          m_schedule(ConfigFile(folder / "scheduler/scheduler_config.json"), settings.prediction) {
        requireMatchingParts();
        for (const std::string& name : settings.random)
            trainableNamed(name).useRandomWeights();
        const int64_t resolution = m_unet.config().sampleSize * m_vae.config().pixelsPerLatent();
        m_facts = {
            .preset = presetFor(settings, resolution),
            .prediction = m_schedule.prediction(),
            .resolution = resolution,
            .pixelsPerLatent = m_vae.config().pixelsPerLatent(),
            .latentChannels = m_vae.config().latentChannels(),
            .tokensPerChunk = static_cast<int64_t>(m_tokenizer.capacity()),
        };
    }

    const ModelFacts& facts() const override { return m_facts; }
    const NoiseSchedule& schedule() const override { return m_schedule; }
    at::Device device() const override { return m_device; }

    void load(Role role) override { component(role).load(m_device); }
    void unload(Role role) override { component(role).unload(); }

    Fingerprints fingerprints() const override {
        Fingerprints all{{m_text.name(), m_text.fingerprint()},
                         {m_vae.name(), m_vae.fingerprint()},
                         {m_unet.name(), m_unet.fingerprint()}};
        std::erase_if(all, [](const auto& entry) { return entry.second.empty(); });
        return all;
    }

    std::string presentState(Role role) const override {
        const std::string state = component(role).presentState();
        return role == Role::TextEncoder ? concat(state, m_tokenizer.fingerprint(), m_clipSkip) : state;
    }

    LayerTable layersOf(Role role) const override { return component(role).layers(); }

    LayerTable trainableLayers() const override {
        LayerTable layers = m_unet.layers();
        layers.merge(m_text.layers());
        return layers;
    }

    LayerTable outline() const override {
        LayerTable layers = m_unet.outline();
        layers.merge(m_text.outline());
        return layers;
    }

    at::Tensor storedTensor(const std::string& name) const override {
        return name.starts_with(m_unet.name()) ? m_unet.storedTensor(name) : m_text.storedTensor(name);
    }

    std::vector<std::string> warnings() const override {
        std::vector all{m_schedule.warning(), m_text.warning(), m_vae.warning(), m_unet.warning()};
        std::erase(all, "");
        return all;
    }

    int64_t countTokens(const std::string& text) const override { return std::ssize(m_tokenizer.tokenize(text)); }

    // Chunks are joined as kohya joins them: the first start token, the inside of each, and the very last state.
    Conditioning encodeText(const std::vector<std::string>& texts) const override {
        std::vector<std::vector<int64_t>> tokens;
        int64_t chunks = 1;
        for (const std::string& text : texts)
            chunks = std::max(chunks, m_facts.chunksFor(std::ssize(tokens.emplace_back(m_tokenizer.tokenize(text)))));
        std::vector<at::Tensor> ids;
        for (const std::vector<int64_t>& each : tokens)
            for (int64_t index = 0; index < chunks; ++index)
                ids.push_back(at::tensor(m_tokenizer.chunk(each, index)));

        const at::Tensor states = m_text.network()(at::stack(ids).to(m_device), m_clipSkip);
        if (chunks == 1)
            return {{"text", states}};
        const at::Tensor byText = states.unflatten(0, {-1, chunks}); // [text, chunk, token, width]
        return {{"text", at::cat({byText.select(1, 0).slice(1, 0, 1), byText.slice(2, 1, -1).flatten(1, 2),
                                  byText.select(1, -1).slice(1, -1)},
                                 1)}};
    }

    at::Tensor encodePictures(const at::Tensor& pixels) const override { return m_vae.network().encode(pixels); }

    at::Tensor decodeLatents(const at::Tensor& latents) const override { return m_vae.network().decode(latents); }

    at::Tensor predict(const at::Tensor& noisy, const at::Tensor& times,
                       const Conditioning& conditioning) const override {
        return m_unet.network()(noisy, times, conditioning.at("text"));
    }

    // Classifier-free guidance (Ho and Salimans 2022). As in diffusers, 1 or less turns it off.
    at::Tensor guide(const at::Tensor& noisy, const at::Tensor& times, const Conditioning& prompt,
                     const Conditioning& negative, double guidance) const override {
        if (guidance <= 1)
            return predict(noisy, times, prompt);
        if (!prompt.at("text").is_same_size(negative.at("text"))) // One has more chunks, so they cannot share a batch.
            return at::lerp(predict(noisy, times, negative), predict(noisy, times, prompt), guidance);
        const Conditioning both{{"text", at::cat({negative.at("text"), prompt.at("text")})}};
        const auto predictions = predict(at::cat({noisy, noisy}), at::cat({times, times}), both).chunk(2);
        return predictions[0] + guidance * (predictions[1] - predictions[0]);
    }

private:
    Component& component(Role role) const { return *m_components.at(role); }

    Component& trainableNamed(const std::string& name) const {
        for (const Role role : {Role::Denoiser, Role::TextEncoder})
            if (component(role).name() == name)
                return component(role);
        throw badInput(concat("`model.random` names `", name, "`, which is no component that can be trained."),
                       "Name `unet`, `text_encoder` or both.");
    }

    void requireMatchingParts() const {
        const int64_t latentChannels = m_vae.config().latentChannels();
        const std::string channels = concat("the ", latentChannels, " latent channels of ", m_vae.file().path());
        if (m_unet.config().inChannels != latentChannels)
            throw m_unet.file().unsupported("in_channels", channels);
        if (m_unet.config().outChannels != latentChannels)
            throw m_unet.file().unsupported("out_channels", channels);
        if (m_unet.config().textWidth != m_text.config().width)
            throw m_unet.file().unsupported("cross_attention_dim",
                                            concat("the width ", m_text.config().width, " of ", m_text.file().path()));
        if (m_clipSkip > m_text.config().layers)
            throw badInput(concat("`model.clip_skip` is ", m_clipSkip, ", but the text encoder has ",
                                  counted(m_text.config().layers, "layer"), "."),
                           "Lower it.");
    }

    at::Device m_device;
    int64_t m_clipSkip;
    NetworkComponent<Unet, UnetConfig> m_unet;
    NetworkComponent<Autoencoder, AutoencoderConfig> m_vae;
    NetworkComponent<ClipTextEncoder, ClipConfig> m_text;
    std::map<Role, Component*> m_components{
        {Role::TextEncoder, &m_text}, {Role::Autoencoder, &m_vae}, {Role::Denoiser, &m_unet}};
    ClipTokenizer m_tokenizer;
    DiscreteSchedule m_schedule;
    ModelFacts m_facts;
};

} // namespace

std::unique_ptr<Family> openStableDiffusion(const fs::path& folder, const ModelSettings& settings, at::Device device) {
    return std::make_unique<StableDiffusion>(folder, settings, device);
}

} // namespace burnish
