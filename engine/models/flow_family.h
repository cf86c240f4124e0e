#pragma once

#include "compute/autograd.h"
#include "models/family_base.h"
#include "models/flow_schedule.h"
#include "nn/networks/autoencoder.h"

namespace burnish {

// The key in model_index.json that keeps `model.text_tokens` in an export. diffusers ignores it.
inline constexpr const char* textTokensKey = "_text_tokens";

// For FamilySpec::indexExtras.
inline constexpr const char* flowIndexExtras = R"({"scheduler": ["diffusers", "FlowMatchEulerDiscreteScheduler"]})";

// The widest transformer that is taken for a test model, and not for a published one.
inline constexpr int64_t widestMiniature = 512;

// What a flow-matching transformer is given.
struct FlowInputs {
    at::Tensor patches; // [batch, tokenChannels, rows, columns], as the output is.
    at::Tensor times;   // [batch], from 0 (clean) to 1000 (noise).
    Tensors references; // The patches of each reference image, of any size.
    Conditioning conditioning;
    double guidance = 1; // Only a model that embeds it reads it.
};

// What flow-matching transformers share: the VAE, patching, the schedule, reference images and guidance. A family adds
// its transformer and its text encoders, and then calls `finish`.
class FlowFamily : public FamilyBase {
public:
    struct Layout {
        bool packsPatches = true; // A token is 2 x 2 latents. Otherwise it is one.
        FlowSchedule::Sampling (*sampling)(const Pipeline&) = [](const Pipeline&) { return FlowSchedule::Sampling(); };
    };

    FlowFamily(Pipeline files, const ModelSettings& settings, at::Device device, const Layout& layout);

    const ModelInfo& info() const final { return m_info; }
    const NoiseSchedule& schedule() const final { return m_schedule; }
    std::string cacheKey(Role role) const final;

    at::Tensor encodeImages(const at::Tensor& pixels) const final { return m_vae.network().encode(pixels); }
    at::Tensor decodeLatents(const at::Tensor& latents) const final { return m_vae.network().decode(latents); }
    Conditioning encodeNegative(const std::string& text) const override;

    at::Tensor predict(const at::Tensor& noisy, const at::Tensor& times, const Conditioning& conditioning) const final;
    at::Tensor predictWithGuidance(const at::Tensor& noisy, const at::Tensor& times, const Conditioning& prompt,
                                   const Conditioning& negative, double guidance) const final;

protected:
    struct Traits {
        int64_t width = 0;         // Of the transformer.
        int64_t tokenChannels = 0; // Of an image token.
        std::string preset;        // For the published size.
        std::string miniaturePreset = "flux-miniature";
        int64_t resolution = 1024;
        int64_t sizeMultiple = 1;           // Besides a token's side.
        int64_t tokensPerChunk = INT32_MAX; // By default, every text is padded to the limit.
        int64_t maxTokens = 512;            // Unless `model.text_tokens` is set.
        int64_t maxReferences = 0;
        bool textReadsReferences = false;
        bool needsTrainingAdapter = false;
        bool embedsGuidance = false;
        bool usesCfg = true;
    };

    void finish(const Traits& traits);
    // Refuses a component that gives another number of `what` than the transformer takes.
    void requireFit(const Component& component, const char* what, int64_t given, int64_t wanted) const;
    // The longest text's tokens, rounded up to whole chunks, and at most `maxTokens`.
    int64_t paddedLength(const std::vector<std::string>& texts) const;
    // The transformer would round text states to this type anyway, and the cache then holds half as much.
    at::Tensor toAutocastType(const at::Tensor& states) const;

private:
    // All that decides a text's encoding besides the encoders' weights and configs, such as the tokenizer.
    virtual std::string textFingerprint() const = 0;
    virtual at::Tensor forward(const FlowInputs& inputs) const = 0;

    at::Tensor forwardLatents(const at::Tensor& noisy, const at::Tensor& times, const Conditioning& conditioning,
                              double guidance) const;
    void validateSettings(bool embedsGuidance);

    double m_trainingGuidance;
    int64_t m_patchSide;
    NetworkComponent<Autoencoder, AutoencoderConfig> m_vae;
    FlowSchedule m_schedule;
    ModelInfo m_info;
};

// For FamilySpec::finishPipeline: puts `model.text_tokens` and the tokenizers into the index, so that an export names
// them.
void completeFlowIndex(Pipeline& pipeline);

// Refuses the config of another family's transformer.
const ConfigFile& transformerConfig(const Pipeline& pipeline);

Error componentMismatch(const Pipeline& pipeline, const std::string& component, const std::string& cause);

} // namespace burnish
