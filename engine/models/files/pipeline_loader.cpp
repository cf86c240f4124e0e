#include "models/files/pipeline_loader.h"

#include "adapters/tensor_names.h"
#include "core/text.h"
#include "models/files/companion_files.h"
#include "models/files/diffusers_folder.h"
#include "models/files/metadata_settings.h"
#include "models/files/single_file.h"
#include "models/model_location.h"

#include <ranges>

namespace burnish {
namespace {

Pipeline openBase(const ModelSettings& settings) {
    const fs::path path = requireModel(settings.base);
    if (isFile(path))
        return readSingleFile(TensorFile(path), settings);
    if (hasIndex(path))
        return readDiffusersFolder(path);
    if (const FamilySpec* family = familyWithLayoutOf(path))
        return family->readOtherLayout(path, settings.prediction);
    if (isRun(path) || isRun(path.parent_path().parent_path()))
        throw badInput(concat(path, " is a run or a checkpoint, not a model."),
                       "To generate from it, use `burnish sample --checkpoint`.");
    throw badInput(concat(path, " has no model_index.json."), modelRemedy);
}

// From the component's own folder or file, or from another whole model.
Pipeline::Part openReplacement(const std::string& name, const std::string& replacement, const Pipeline& base) {
    if (isGone(replacement) && base.family->hasSplitFiles())
        throw publishedFilesWanted(describeGonePart(name, replacement), {name}, base);
    const fs::path path = requirePart(name, replacement);
    if (isFile(path))
        return readComponentFile(name, TensorFile(path), base);
    if (const FamilySpec* family = familyWithLayoutOf(path))
        if (Pipeline other = family->readOtherLayout(path, Prediction::Auto); other.parts.contains(name))
            return other.parts.at(name);
    return readComponentFolder(isFolder(path / name) ? path / name : path);
}

// What lies in the denoiser's file comes with another denoiser, unless that one's file or folder lacks it.
void replaceModulesOfDenoiser(Pipeline& pipeline, const fs::path& path) {
    for (const ComponentSpec& component : pipeline.family->components) {
        if (component.moduleInDenoiser.empty())
            continue;
        if (isFolder(path / component.name))
            pipeline.parts.insert_or_assign(component.name, readComponentFolder(path / component.name));
        else if (isFile(path))
            if (const TensorFile file(path); !findComponent(component, file).empty())
                pipeline.parts.insert_or_assign(component.name, readComponentFile(component.name, file, pipeline));
    }
}

Error unusedKey(const Pipeline& pipeline, const std::string& key) {
    return badInput(concat("`model.", key, "` is set, but ", pipeline.source, " has no use for one."),
                    "Leave that key out.", {{"model." + key, ""}});
}

void requireAllComponents(const Pipeline& pipeline) {
    std::vector<std::string> missing;
    for (const ComponentSpec& component : pipeline.family->components)
        if (!pipeline.parts.contains(component.name))
            missing.push_back(component.name);
    if (missing.empty())
        return;
    const std::string& name = missing.front();
    if (hasIndex(pipeline.source))
        throw badInput(concat(pipeline.source / name / "config.json", " is missing."),
                       "Download or copy the whole folder again.");
    const auto titleOf = [&](const std::string& each) { return pipeline.spec(each).published.title; };
    if (pipeline.family->hasSplitFiles())
        throw publishedFilesWanted(concat(pipeline.source, " holds no ",
                                          join(missing | std::views::transform(titleOf), " and no "),
                                          ", and none lies beside it or in ComfyUI's folders."),
                                   missing, pipeline);
    throw badInput(
        concat(pipeline.source, " holds no ", name, "."),
        concat("Give a file or a folder that does with `model.", name,
               "`. If it is a fine-tuned UNet, give its base as the model, and `import` it or `sample --lora`."),
        {{"model." + name, ""}});
}

void requireModelTypes(const Pipeline& pipeline) {
    for (const auto& [name, part] : pipeline.parts)
        if (const PublishedFile& wanted = pipeline.spec(name).published;
            !wanted.modelType.empty() && part.config.text("model_type", "") != wanted.modelType)
            throw publishedFilesWanted(concat(part.config.path(), " is not that of a ", wanted.title, "."), {name},
                                       pipeline);
}

// Another family's VAE may have as many channels, in another latent space.
void requireVaeClass(const Pipeline& pipeline) {
    if (!pipeline.parts.contains(vaeName))
        return;
    const ConfigFile& config = pipeline.parts.at(vaeName).config;
    const ComponentSpec& wanted = pipeline.spec(vaeName);
    if (std::ranges::count(wanted.classes, config.text("_class_name", "AutoencoderKL")) > 0)
        return;
    if (pipeline.family->hasSplitFiles())
        throw publishedFilesWanted(concat(config.path(), " is not that of the ", wanted.published.title, "."),
                                   {vaeName}, pipeline);
    throw config.unsupported("_class_name", join(wanted.classes, " or "));
}

} // namespace

const ComponentSpec& Pipeline::spec(const std::string& component) const {
    const ComponentSpec* found = family->findComponent(component);
    if (found == nullptr)
        throw std::logic_error(concat(family->title, " has no component `", component, "`"));
    const ComponentSpec* variant = found->variantFor != nullptr ? found->variantFor(*this) : nullptr;
    return variant != nullptr ? *variant : *found;
}

std::string Pipeline::storedPath(const std::string& name) const {
    const auto storedName = spec(componentOf(name)).storedName;
    return storedName != nullptr ? storedName(pathOf(name)) : pathOf(name);
}

bool isTextEncoder(const std::string& component) {
    return std::ranges::any_of(familySpecs(), [&](const FamilySpec& family) {
        const ComponentSpec* spec = family.findComponent(component);
        return spec != nullptr && spec->role == Role::TextEncoder;
    });
}

Pipeline openPipeline(const ModelSettings& settings) {
    Pipeline pipeline = openBase(settings);
    const FamilySpec& family = *pipeline.family;
    pipeline.settings = family.hasSplitFiles() ? withMovedFiles(settings, pipeline) : settings;
    pipeline.settings.clipSkip = clipSkipOf(pipeline);
    pipeline.knowsPrediction |= settings.prediction != Prediction::Auto || !family.uses("model.prediction");
    if (settings.family != autoFamily && settings.family != family.id)
        throw badInput(concat("`model.family` is not what the configs of ", pipeline.source, " say."),
                       "Set it to `auto`. It is meant for single files.", {{"model.family", "auto"}});
    for (const auto& [name, replacement] : pipeline.settings.replacements()) {
        if (family.findComponent(name) == nullptr)
            throw unusedKey(pipeline, name);
        pipeline.parts.insert_or_assign(name, openReplacement(name, replacement, pipeline));
        if (name == family.denoiser().name)
            replaceModulesOfDenoiser(pipeline, requirePart(name, replacement));
    }
    requireAllComponents(pipeline);
    requireModelTypes(pipeline);
    requireVaeClass(pipeline);
    if (!settings.tokenizer.empty() && family.replaceableTokenizerOwner() == nullptr)
        throw unusedKey(pipeline, "tokenizer");
    resolveTokenizers(pipeline);
    if (family.finishPipeline != nullptr)
        family.finishPipeline(pipeline);
    if (family.hasSplitFiles() && isFile(pipeline.source))
        recordFoundFiles(pipeline);
    return pipeline;
}

Error unknownDistillationError(const Pipeline& pipeline, const char* kinds, int64_t steps) {
    return badInput(concat(pipeline.source, " does not show whether it is ", kinds, "."),
                    concat("Set `model.distilled` to true if it makes an image in ", steps,
                           " steps, and to false if it is base or a fine-tune of base. Or give it the name that it was "
                           "published under."),
                    {{"model.distilled", ""}});
}

void requireKnownDistillation(const Pipeline& pipeline) {
    if (pipeline.unknownDistillation)
        throw Error(*pipeline.unknownDistillation);
}

} // namespace burnish
