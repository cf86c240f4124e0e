#include "models/files/pipeline.h"

#include "core/text.h"
#include "models/files/burn_tree.h"
#include "models/files/diffusers_folder.h"
#include "models/files/single_file.h"
#include "models/location.h"

namespace burnish {
namespace {

Pipeline openBase(const ModelSettings& settings) {
    const fs::path path = requireModel(settings.base);
    if (isFile(path))
        return readSingleFile(TensorFile(path), settings);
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
    const fs::path path = requireModel(replacement);
    if (isFile(path))
        return readPartOfFile(name, TensorFile(path), base);
    if (isBurnTree(path))
        if (Pipeline other = readBurnTree(path, Prediction::Auto); other.parts.contains(name))
            return other.parts.at(name);
    return readPartFolder(isFolder(path / name) ? path / name : path);
}

Error lacking(const Pipeline& pipeline, const std::string& name) {
    if (isFile(pipeline.source / indexName))
        return badInput(concat(pipeline.source / name / "config.json", " is missing."),
                        "Download or copy the whole folder again.");
    return badInput(
        concat(pipeline.source, " holds no ", name, "."),
        concat("Give a file or a folder that does with `model.", name,
               "`. If it is a fine-tuned UNet, give its base as the model, and `import` it or `sample --lora`."));
}

} // namespace

std::vector<std::string> partNamesOf(Architecture architecture) {
    if (architecture == Architecture::Ddpm)
        return {unetName};
    if (architecture == Architecture::Sdxl)
        return {unetName, vaeName, textName, secondTextName};
    return {unetName, vaeName, textName};
}

bool isTextEncoder(const std::string& part) {
    return part == textName || part == secondTextName;
}

std::string storedTextName(const std::string& name) {
    return name.starts_with("text_projection") ? name : "text_model." + name;
}

Pipeline openPipeline(const ModelSettings& settings) {
    Pipeline pipeline = openBase(settings);
    if (settings.family != Architecture::Auto && settings.family != pipeline.architecture)
        throw badInput(concat("`model.family` is not what the configs of ", pipeline.source, " say."),
                       "Set it to `auto`. It is meant for single files.");
    const std::vector<std::string> needed = partNamesOf(pipeline.architecture);
    for (const auto& [name, replacement] : settings.replacements()) {
        if (std::ranges::count(needed, name) == 0)
            throw badInput(concat("`model.", name, "` is set, but ", pipeline.source, " has no use for one."),
                           "Leave that key out.");
        pipeline.parts.insert_or_assign(name, openReplacement(name, replacement, pipeline));
    }
    for (const std::string& name : needed)
        if (!pipeline.parts.contains(name))
            throw lacking(pipeline, name);
    return pipeline;
}

} // namespace burnish
