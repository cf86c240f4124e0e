#include "sample/sampler.h"

#include "compute/image_tensor.h"
#include "compute/precision.h"
#include "compute/random.h"
#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"
#include "models/frozen_adapters.h"
#include "models/vae_tiling.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace burnish {
namespace {

constexpr const char* divergenceRemedy =
    "The weights have probably diverged: use an earlier checkpoint, or train with a lower `lr`.";

} // namespace

std::map<std::string, std::string> SampleSettings::asText() const {
    std::map<std::string, std::string> text{
        {"prompt", prompt},       {"negative", negative},         {"sampler", sampler},
        {"steps", toText(steps)}, {"guidance", toText(guidance)}, {"seed", toText(seed)}};
    Hasher pixels;
    for (const Image& reference : references)
        pixels.add({reinterpret_cast<const char*>(reference.rgb.data()), reference.rgb.size()});
    if (!references.empty())
        text["references_hash"] = pixels.hex();
    return text;
}

std::vector<Prompt> promptsOf(const Family& model, const SampleSettings& settings) {
    const std::vector<Image> references = model.info().textReadsReferences ? settings.references : std::vector<Image>();
    std::vector<Prompt> prompts{{settings.prompt, false, references}};
    if (settings.guidance > 1)
        prompts.push_back({settings.negative, true, references});
    return prompts;
}

Conditioning encodePrompt(const Family& model, const Prompt& prompt, Precision precision) {
    const at::NoGradGuard noGradients;
    const Autocast autocast(model.device(), precision);
    return model.encodePrompt(prompt);
}

std::optional<Error> refusalOfReferences(size_t count, int64_t maxReferences, const std::string& owner,
                                         const std::string& model) {
    if (std::cmp_less_equal(count, maxReferences))
        return std::nullopt;
    return badInput(concat(owner, " has ", counted(static_cast<int64_t>(count), "reference"), ", but the model ", model,
                           maxReferences == 0 ? " cannot edit images." : concat(" takes at most ", maxReferences, ".")),
                    concat(maxReferences == 0 ? "Do without references" : "Give fewer",
                           ", or choose another model that edits: ", listEditingFamilies(),
                           ". A single file of FLUX.1 counts as Kontext if `kontext` is in its name."));
}

at::Tensor decodeSample(const Family& model, const at::Tensor& latents, Precision precision, int64_t tileSide) {
    const Autocast autocast(model.device(), precision == Precision::Bf16 ? precision : Precision::Fp32);
    return decodeInTiles(model, latents, tileSide);
}

Image generateImage(const Family& model, const SampleSettings& settings, const SamplingObserver& observer,
                    const EncodedPrompts& encoded) {
    const at::NoGradGuard noGradients;
    const PreviewAdapters previewing;
    const bool usesEncoded = !previewsChangeTextEncoder(model);
    const SamplingPlan plan = model.schedule().plan(settings.sampler, settings.steps, settings.size);
    std::string_view stage;
    int64_t stepsDone = 0;
    const auto enter = [&](std::string_view next) {
        stage = next;
        if (observer)
            observer(stage, stepsDone);
    };
    const auto requireFinite = [&](const at::Tensor& result, const char* remedy) {
        if (!result.isfinite().all().item<bool>())
            throw failure(concat("The values for \"", settings.prompt, "\" are not finite after ", stage, "."), remedy);
    };

    enter("encoding the prompt");
    const auto encode = [&](const Prompt& request) {
        Conditioning conditioning = usesEncoded && encoded.contains(request)
                                        ? encoded.at(request)
                                        : encodePrompt(model, request, settings.precision);
        conditioning.merge(model.encodeCropInfo({.original = settings.size, .size = settings.size}));
        for (auto& [name, tensor] : conditioning) {
            requireFinite(tensor, divergenceRemedy);
            tensor = tensor.to(model.device());
        }
        return conditioning;
    };
    const std::vector<Prompt> requests = promptsOf(model, settings);
    Conditioning prompt = encode(requests[0]);
    const Conditioning negative = requests.size() > 1 ? encode(requests[1]) : Conditioning();
    for (size_t index = 0; index < settings.references.size(); ++index) {
        enter("encoding the references");
        prompt[referenceKey(index)] = encodeInTiles(model, settings.references[index], settings.tileSide);
    }

    const auto nextNoise = normalSource(model.info().latentShape(settings.size), settings.seed);
    at::Tensor latents = nextNoise().to(model.device()) * plan.initialNoiseScale;
    at::Tensor lastClean;
    for (const SamplingStep& step : plan.steps) {
        enter("denoising");
        const at::Tensor times = at::full({1}, step.time, latents.options());
        const Autocast autocast(model.device(), settings.precision);
        Conditioning inStep = model.encodeStep(step);
        inStep.insert(prompt.begin(), prompt.end());
        const at::Tensor prediction =
            model.predictWithGuidance(latents, times, inStep, negative, settings.guidance).to(at::kFloat);
        Estimate estimate = model.schedule().estimate(prediction, latents, step.from);
        if (plan.clip > 0)
            estimate.clean = estimate.clean.clamp(-plan.clip, plan.clip);
        if (const at::Tensor before = std::exchange(lastClean, estimate.clean); step.extrapolation != 0)
            estimate.clean = estimate.clean.add(estimate.clean - before, step.extrapolation);
        if (!plan.keepsNoise)
            estimate.noise = latents.sub(estimate.clean, step.from.signal) / step.from.noise;
        latents = step.to.mix(estimate.clean, estimate.noise);
        if (step.freshNoise > 0)
            latents.add_(nextNoise().to(model.device()), step.freshNoise);
        ++stepsDone;
    }
    requireFinite(latents, divergenceRemedy);

    enter("decoding");
    const at::Tensor pixels = decodeSample(model, latents, settings.precision, settings.tileSide)[0];
    requireFinite(pixels, "Try another VAE with `model.vae`, or lower the CFG scale.");
    return toImage(pixels);
}

} // namespace burnish
