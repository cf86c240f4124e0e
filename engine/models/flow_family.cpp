#include "models/flow_family.h"

#include "compute/precision.h"
#include "core/text.h"
#include "models/files/companion_files.h"
#include "models/files/diffusers_folder.h"

#include <nlohmann/json.hpp>
#include <numeric>

namespace burnish {

FlowFamily::FlowFamily(Pipeline files, const ModelSettings& settings, at::Device device, const Layout& layout)
    : FamilyBase(std::move(files), device), m_trainingGuidance(settings.trainingGuidance),
      m_patchSide(layout.packsPatches ? 2 : 1), m_vae(vaeName, pipeline()),
      m_schedule(pipeline().scheduler, m_patchSide * m_vae.config().pixelsPerLatent(), layout.sampling(pipeline())) {
    add(m_vae);
}

void FlowFamily::finish(const Traits& traits) {
    validateSettings(traits.embedsGuidance);
    const AutoencoderConfig& vae = m_vae.config();
    requireFit(m_vae, "latent channels", vae.latentChannels(), traits.tokenChannels / m_patchSide / m_patchSide);
    useRandomWeights();

    const bool isMiniature = traits.width <= widestMiniature;
    const int64_t sizeMultiple = std::lcm(m_patchSide * vae.pixelsPerLatent(), traits.sizeMultiple);
    m_info = {.preset = isMiniature ? traits.miniaturePreset : traits.preset,
              .prediction = Prediction::Flow,
              .resolution = isMiniature ? std::max<int64_t>(64, sizeMultiple) : traits.resolution,
              .sizeMultiple = sizeMultiple,
              .pixelsPerLatent = vae.pixelsPerLatent(),
              .latentChannels = vae.latentChannels(),
              .tokensPerChunk = traits.tokensPerChunk,
              .maxTokens = std::min<int64_t>(4096, pipeline().index.count(textTokensKey, traits.maxTokens)),
              .maxReferences = traits.maxReferences,
              .textReadsReferences = traits.textReadsReferences,
              .needsTrainingAdapter = traits.needsTrainingAdapter && !isMiniature,
              .transparency = vae.hasAlpha() ? Transparency::Kept : Transparency::OnWhite,
              .readsNegative = traits.usesCfg,
              .unusedKeys = pipeline().family->unusedKeys()};
    if (!traits.embedsGuidance)
        m_info.unusedKeys.insert("model.training_guidance");
    if (!traits.usesCfg)
        m_info.unusedKeys.insert("preview.negative");
}

void FlowFamily::validateSettings(bool embedsGuidance) {
    const ModelSettings& settings = pipeline().settings;
    const std::string& title = pipeline().family->title;
    if (settings.prediction != Prediction::Auto && settings.prediction != Prediction::Flow)
        throw badInput(concat("`model.prediction` is not flow, but ", settings.base, " is a flow model."),
                       "Set it to `auto`.", {{"model.prediction", "auto"}});
    if (settings.clipSkip > 1)
        warn(notices::SettingHasNoEffect{notices::Ineffective::ClipSkip, title});
    if (settings.zeroTerminalSnr)
        warn(notices::SettingHasNoEffect{notices::Ineffective::ZeroTerminalSnr, title});
    if (settings.trainingGuidance != 1 && !embedsGuidance)
        warn(notices::SettingHasNoEffect{notices::Ineffective::TrainingGuidance});
}

std::string FlowFamily::cacheKey(Role role) const {
    return concat(FamilyBase::cacheKey(role),
                  role == Role::TextEncoder ? concat(pipeline().family->id, textFingerprint(), m_info.maxTokens) : "");
}

void FlowFamily::requireFit(const Component& component, const char* what, int64_t given, int64_t wanted) const {
    if (given != wanted)
        throw componentMismatch(
            pipeline(), component.name(),
            concat("it gives ", given, " ", what, ", and ", pipeline().denoiserConfig().path(), " takes ", wanted));
}

int64_t FlowFamily::paddedLength(const std::vector<std::string>& texts) const {
    int64_t chunks = 1;
    for (const std::string& text : texts)
        chunks = std::max(chunks, m_info.chunksFor(countTokens(text)));
    return std::min(chunks * m_info.tokensPerChunk, m_info.maxTokens);
}

at::Tensor FlowFamily::toAutocastType(const at::Tensor& states) const {
    return states.to(Autocast::typeOn(device()));
}

Conditioning FlowFamily::encodeNegative(const std::string& text) const {
    return m_info.readsNegative ? encodeText({text}) : Conditioning();
}

at::Tensor FlowFamily::predict(const at::Tensor& noisy, const at::Tensor& times,
                               const Conditioning& conditioning) const {
    return forwardLatents(noisy, times, conditioning, m_trainingGuidance);
}

// CFG if there is a negative prompt. Otherwise a model with built-in guidance is given the scale.
at::Tensor FlowFamily::predictWithGuidance(const at::Tensor& noisy, const at::Tensor& times, const Conditioning& prompt,
                                           const Conditioning& negative, double guidance) const {
    if (negative.empty() || guidance <= 1)
        return forwardLatents(noisy, times, prompt, guidance);
    Conditioning unconditional = negative;
    unconditional.insert(prompt.begin(), prompt.end()); // All but the text, such as the references.
    return at::lerp(predict(noisy, times, unconditional).to(at::kFloat), predict(noisy, times, prompt).to(at::kFloat),
                    guidance);
}

at::Tensor FlowFamily::forwardLatents(const at::Tensor& noisy, const at::Tensor& times,
                                      const Conditioning& conditioning, double guidance) const {
    const auto packed = [this](const at::Tensor& latents) { return m_patchSide == 1 ? latents : toPatches(latents); };
    FlowInputs inputs{packed(noisy), times, {}, conditioning, guidance};
    while (conditioning.contains(referenceKey(inputs.references.size())))
        inputs.references.push_back(packed(conditioning.at(referenceKey(inputs.references.size()))));
    const at::Tensor output = forward(inputs);
    return m_patchSide == 1 ? output : fromPatches(output);
}

void completeFlowIndex(Pipeline& pipeline) {
    nlohmann::json index = publishedIndex(*pipeline.family);
    index.update(pipeline.index.values());
    if (pipeline.settings.textTokens)
        index[textTokensKey] = *pipeline.settings.textTokens;
    pipeline.index = pipeline.index.with(index);
}

const ConfigFile& transformerConfig(const Pipeline& pipeline) {
    const std::string& wanted = pipeline.family->denoiser().classes.front();
    if (const std::string found = pipeline.denoiserConfig().text("_class_name", wanted); found != wanted)
        throw componentMismatch(pipeline, transformerName, concat("it is a ", found, ", not a ", wanted));
    return pipeline.denoiserConfig();
}

Error componentMismatch(const Pipeline& pipeline, const std::string& component, const std::string& cause) {
    return publishedFilesWanted(
        concat(pipeline.parts.at(component).config.path(), " is not the ", component, " of this model: ", cause, "."),
        {component}, pipeline);
}

} // namespace burnish
