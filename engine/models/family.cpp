#include "models/family.h"

#include "core/installation.h"
#include "core/text.h"
#include "formats/config_file.h"
#include "models/stable_diffusion.h"

namespace burnish {

void ModelFacts::requireSide(int64_t pixels, const std::string& setting) const {
    if (pixels % pixelsPerLatent != 0)
        throw badInput(concat(setting, " is ", pixels, ", but this model needs a multiple of ", pixelsPerLatent, "."),
                       concat("Try ", (pixels / pixelsPerLatent + 1) * pixelsPerLatent, "."));
}

Shape ModelFacts::latentShape(Size size) const {
    return {1, latentChannels, size.height / pixelsPerLatent, size.width / pixelsPerLatent};
}

int64_t ModelFacts::chunksFor(int64_t tokens) const {
    return std::max<int64_t>(1, (tokens + tokensPerChunk - 1) / tokensPerChunk);
}

std::unique_ptr<Family> openModel(const ModelSettings& settings, at::Device device) {
    const fs::path folder = settings.base == starterModel ? resourcesFolder() / starterModel : fs::path(settings.base);
    const std::string remedy =
        "Choose `starter`, or a diffusers folder on this machine: one that holds model_index.json.";
    if (isFile(folder))
        throw badInput(concat("The model ", folder, " is a single file, which this version cannot read."), remedy);
    if (!isFolder(folder))
        throw badInput(concat("There is no model at ", folder, "."), remedy);
    const bool hasIndex = isFile(folder / "model_index.json");
    if (!hasIndex && (isRun(folder) || isRun(folder.parent_path().parent_path())))
        throw badInput(concat(folder, " is a run or a checkpoint, not a model."),
                       "To draw from it, use `burnish sample --checkpoint`.");
    if (!hasIndex)
        throw badInput(concat(folder, " has no model_index.json."), remedy);
    ConfigFile(folder / "model_index.json").requireDefaults(R"({"_class_name": "StableDiffusionPipeline"})");
    return openStableDiffusion(folder, settings, device);
}

} // namespace burnish
