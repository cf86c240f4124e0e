#include "train/example.h"

#include "compute/pixels.h"
#include "compute/precision.h"
#include "compute/random.h"
#include "models/tiles.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace burnish {

Example drawExample(const Family& model, const at::Tensor& latents, std::string caption, Draw draw,
                    double noiseOffset) {
    const at::Tensor noise = drawNormal(latents.sizes(), draw.bits(Purpose::Noise));
    if (noiseOffset > 0)
        noise.add_(drawNormal({1, latents.size(1), 1, 1}, draw.bits(Purpose::NoiseOffset)), noiseOffset);
    return {latents, noise, model.schedule().drawTime(draw.uniform(Purpose::Time)), std::move(caption)};
}

NamedTensors encodeAlone(const Family& model, const Recipe& recipe, const Subject& subject) {
    const at::NoGradGuard noGradients;
    if (const auto* picture = std::get_if<Picture>(&subject))
        return {{"latents",
                 encodeInTiles(model, toPixels(*picture).unsqueeze(0).to(model.device()), encodingTileOf(recipe))}};
    const Autocast autocast(model.device(), recipe.precision);
    return model.encodeText({std::get<std::string>(subject)});
}

std::vector<MicroBatch> microBatchesOf(const Family& model, std::span<const Example> batch, size_t most) {
    std::vector<MicroBatch> parts;
    std::map<std::pair<Shape, int64_t>, size_t> filling;
    for (size_t place = 0; place < batch.size(); ++place) {
        const Example& example = batch[place];
        const int64_t chunks = model.facts().chunksFor(model.countTokens(example.caption));
        size_t& part = filling.try_emplace({example.latents.sizes().vec(), chunks}, parts.size()).first->second;
        if (part == parts.size() || parts[part].places.size() == most) {
            part = parts.size();
            parts.emplace_back();
        }
        parts[part].examples.push_back(example);
        parts[part].places.push_back(place);
    }
    return parts;
}

} // namespace burnish
