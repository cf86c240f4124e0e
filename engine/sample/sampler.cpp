#include "sample/sampler.h"

#include "compute/pixels.h"
#include "compute/precision.h"
#include "compute/random.h"
#include "core/error.h"
#include "core/text.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace burnish {

std::map<std::string, std::string> SampleSettings::asText() const {
    return {{"prompt", prompt},       {"negative", negative},         {"sampler", sampler},
            {"steps", toText(steps)}, {"guidance", toText(guidance)}, {"seed", toText(seed)}};
}

Picture drawPicture(const Family& model, const SampleSettings& settings, const SamplingObserver& observer) {
    const at::NoGradGuard noGradients;
    const SamplingPlan plan = model.schedule().plan(settings.sampler, settings.steps);
    const auto encode = [&](const std::string& text) {
        const Autocast autocast(model.device(), settings.precision);
        return model.encodeText({text});
    };
    const Conditioning prompt = encode(settings.prompt);
    const Conditioning negative = encode(settings.negative);

    at::Tensor latents =
        drawNormal(model.facts().latentShape(settings.size), settings.seed).to(model.device()) * plan.firstScale;
    int64_t stepsDone = 0;
    for (const SamplingStep& step : plan.steps) {
        if (observer)
            observer(stepsDone++);
        const at::Tensor times = at::full({1}, step.time, latents.options());
        const Autocast autocast(model.device(), settings.precision);
        const at::Tensor prediction = model.guide(latents, times, prompt, negative, settings.guidance).to(at::kFloat);
        const Estimate estimate = model.schedule().estimate(prediction, latents, step.from);
        latents = step.to.mix(estimate.clean, estimate.noise);
    }

    const at::Tensor pixels = model.decodeLatents(latents)[0];
    if (!pixels.isfinite().all().item<bool>())
        throw failure(concat("Drawing \"", settings.prompt, "\" gave values that are not finite."),
                      "The weights have probably diverged: use an earlier checkpoint, or train with a lower `lr`.");
    return toPicture(pixels);
}

} // namespace burnish
