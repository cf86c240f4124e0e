#include "models/family.h"

#include "core/text.h"

namespace burnish {

std::string referenceKey(size_t index) {
    return concat("reference.", index);
}

void ModelInfo::requireSide(int64_t pixels, const std::string& setting) const {
    const std::string name = setting.starts_with("--") ? setting : concat("`", setting, "`");
    if (pixels % sizeMultiple != 0)
        throw badInput(concat(name, " is ", pixels, ", but this model needs a multiple of ", sizeMultiple, "."),
                       concat("Try ", (pixels / sizeMultiple + 1) * sizeMultiple, "."))
            .about({setting});
}

Shape ModelInfo::latentShape(Size size) const {
    return {1, latentChannels, size.height / pixelsPerLatent, size.width / pixelsPerLatent};
}

int64_t ModelInfo::chunksFor(int64_t tokens) const {
    return std::max<int64_t>(1, (tokens + tokensPerChunk - 1) / tokensPerChunk);
}

Conditioning Family::encodePrompt(const Prompt& prompt) const {
    if (!prompt.references.empty())
        return encodeWithReferences(prompt);
    return prompt.isNegative ? encodeNegative(prompt.text) : encodeText({prompt.text});
}

LayerTable Family::layers() const {
    LayerTable all;
    for (const Role role : allRoles)
        all.merge(layersOf(role));
    return all;
}

std::unique_ptr<Family> openModel(const ModelSettings& settings, at::Device device) {
    Pipeline pipeline = openPipeline(settings);
    const auto open = pipeline.family->open;
    return open(std::move(pipeline), settings, device);
}

} // namespace burnish
