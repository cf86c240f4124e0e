#include "models/files/pipeline.h"

#include "core/text.h"
#include "models/files/burn_tree.h"
#include "models/files/companion_files.h"
#include "models/files/diffusers_folder.h"
#include "models/files/flux_files.h"
#include "models/files/single_file.h"
#include "models/files/skipped_layers.h"
#include "models/files/stated_settings.h"
#include "models/location.h"

namespace burnish {
namespace {

Pipeline openBase(const ModelSettings& settings) {
    const fs::path path = requireModel(settings.base);
    if (isFile(path)) {
        const TensorFile file(path);
        return isFluxFile(file) ? readFluxFile(file, settings) : readSingleFile(file, settings);
    }
    if (isFile(path / indexName))
        return readDiffusersFolder(path);
    if (isBurnTree(path))
        return readBurnTree(path, settings.prediction);
    if (isRun(path) || isRun(path.parent_path().parent_path()))
        throw badInput(concat(path, " is a run or a checkpoint, not a model."),
                       "To draw from it, use `burnish sample --checkpoint`.");
    throw badInput(concat(path, " has no model_index.json."), modelRemedy);
}

// From the component's own folder or file, or from another whole model.
Pipeline::Part openReplacement(const std::string& name, const std::string& replacement, const Pipeline& base) {
    if (isGone(replacement) && isFlux(base.architecture))
        throw fluxPartsWanted(describeGonePart(name, replacement), {name}, base);
    const fs::path path = requirePart(name, replacement);
    if (isFile(path))
        return (isFlux(base.architecture) ? readFluxPart : readPartOfFile)(name, TensorFile(path), base);
    if (isBurnTree(path))
        if (Pipeline other = readBurnTree(path, Prediction::Auto); other.parts.contains(name))
            return other.parts.at(name);
    return readPartFolder(isFolder(path / name) ? path / name : path);
}

Error needless(const Pipeline& pipeline, const std::string& key) {
    return badInput(concat("`model.", key, "` is set, but ", pipeline.source, " has no use for one."),
                    "Leave that key out.", {{"model." + key, ""}});
}

Error lacking(const Pipeline& pipeline, const std::vector<std::string>& names) {
    const std::string& name = names.front();
    if (isFile(pipeline.source / indexName))
        return badInput(concat(pipeline.source / name / "config.json", " is missing."),
                        "Download or copy the whole folder again.");
    if (isFlux(pipeline.architecture))
        return fluxPartsWanted(concat(pipeline.source, " holds no ", join(names, " and no "),
                                      ", and none lies beside it or in ComfyUI's folders."),
                               names, pipeline);
    return badInput(
        concat(pipeline.source, " holds no ", name, "."),
        concat("Give a file or a folder that does with `model.", name,
               "`. If it is a fine-tuned UNet, give its base as the model, and `import` it or `sample --lora`."),
        {{"model." + name, ""}});
}

} // namespace

std::vector<std::string> partNamesOf(Architecture architecture) {
    if (architecture == Architecture::Ddpm)
        return {unetName};
    if (architecture == Architecture::Sdxl)
        return {unetName, vaeName, textName, secondTextName};
    if (architecture == Architecture::Flux1)
        return {transformerName, vaeName, textName, secondTextName};
    return {architecture == Architecture::Flux2 ? transformerName : unetName, vaeName, textName};
}

bool isFlux(Architecture architecture) {
    return architecture == Architecture::Flux1 || architecture == Architecture::Flux2;
}

bool isClip(const std::string& part, Architecture architecture) {
    return isTextEncoder(part) && (!isFlux(architecture) || (architecture == Architecture::Flux1 && part == textName));
}

bool isTextEncoder(const std::string& part) {
    return part == textName || part == secondTextName;
}

std::string storedTextName(const std::string& name) {
    return name.starts_with("text_projection") ? name : "text_model." + name;
}

Pipeline openPipeline(const ModelSettings& settings) {
    Pipeline pipeline = openBase(settings);
    pipeline.settings = isFlux(pipeline.architecture) ? withMovedFiles(settings, pipeline.source) : settings;
    pipeline.settings.clipSkip = clipSkipOf(pipeline);
    pipeline.knowsPrediction |= settings.prediction != Prediction::Auto;
    if (settings.family != Architecture::Auto && settings.family != pipeline.architecture)
        throw badInput(concat("`model.family` is not what the configs of ", pipeline.source, " say."),
                       "Set it to `auto`. It is meant for single files.", {{"model.family", "auto"}});
    const std::vector<std::string> needed = partNamesOf(pipeline.architecture);
    for (const auto& [name, replacement] : pipeline.settings.replacements()) {
        if (std::ranges::count(needed, name) == 0)
            throw needless(pipeline, name);
        pipeline.parts.insert_or_assign(name, openReplacement(name, replacement, pipeline));
    }
    std::vector<std::string> missing = needed;
    std::erase_if(missing, [&](const std::string& name) { return pipeline.parts.contains(name); });
    if (!missing.empty())
        throw lacking(pipeline, missing);
    if (isFlux(pipeline.architecture))
        completeFlux(pipeline);
    else if (!settings.tokenizer.empty())
        throw needless(pipeline, "tokenizer");
    else
        repairSkippedLayers(pipeline);
    return pipeline;
}

} // namespace burnish
