#include "models/files/single_file.h"

#include "core/text.h"
#include "formats/comfy_quant.h"
#include "formats/json_file.h"
#include "models/files/companion_files.h"
#include "models/files/diffusers_folder.h"
#include "models/files/name_table.h"

namespace burnish {
namespace {

constexpr const char* configsKey = "burnish.configs";

std::vector<std::string> readablePrefixes(const ComponentSpec& component) {
    std::vector<std::string> prefixes = component.prefixes;
    prefixes.insert(prefixes.end(), {component.name + ".", ""});
    return prefixes;
}

LazyTensors toDiffusersNames(const ComponentSpec& component, const LazyTensors& stored, const ConfigFile* config) {
    return withCurrentNames(component.toDiffusers != nullptr ? component.toDiffusers(stored, config) : stored);
}

std::optional<ConfigFile> storedOrAdjacentConfig(const TensorFile& file, const std::string& name) {
    const fs::path beside = adjacentConfigOf(file.path);
    if (auto stored = storedConfig(file, name); stored || beside.empty())
        return stored;
    return ConfigFile(beside);
}

// Where a family has split files, they come in several sizes, so the shapes override the replaced component's config.
ConfigFile inferredConfig(const std::string& name, const WeightFiles& weights, const Pipeline& base) {
    const ConfigFile* replaced = base.parts.contains(name) ? &base.parts.at(name).config : nullptr;
    if (replaced != nullptr && !base.family->hasSplitFiles())
        return *replaced;
    const auto [fromShapes, assumed] = base.spec(name).inferConfig(weights);
    const bool isSameClass =
        replaced != nullptr && replaced->text("_class_name", "") == fromShapes.value("_class_name", "");
    return ConfigFile(weights.path, isSameClass ? replaced->values() : assumed).with(fromShapes);
}

Pipeline::Part makePart(const std::string& name, const WeightFiles& weights, const std::optional<ConfigFile>& config,
                        const Pipeline& base) {
    return {config ? *config : inferredConfig(name, weights, base), [weights] { return WeightFiles(weights); }};
}

} // namespace

Shape shapeOf(const WeightFiles& weights, const std::string& layer, size_t minRank) {
    const auto found = weights.tensors.find(layer + ".weight");
    if (found == weights.tensors.end() || found->second.shape.size() < minRank || found->second.values() == 0)
        throw badInput(concat(weights.path, " lacks the weight that diffusers calls `", layer, "`."),
                       concat("Choose a whole model of ", listFamilies(), "."));
    return found->second.shape;
}

bool hasTensor(const TensorFile& file, const ComponentSpec& component, const std::string& name) {
    return std::ranges::any_of(readablePrefixes(component),
                               [&](const std::string& prefix) { return file.weights.contains(prefix + name); });
}

LazyTensors findComponent(const ComponentSpec& component, const TensorFile& file) {
    for (const std::string& prefix : readablePrefixes(component)) {
        LazyTensors tensors = toDiffusersNames(
            component, applyQuantisation(under(prefix, file.weights), component.published.hubId), nullptr);
        if (std::ranges::all_of(component.markers, [&](const std::string& each) { return hasModule(tensors, each); }))
            return tensors;
    }
    return {};
}

const FamilySpec& detectFamily(const TensorFile& file) {
    for (const FamilySpec& family : familySpecs())
        if (family.detect != nullptr && family.detect(file) && !findComponent(family.denoiser(), file).empty())
            return family;
    for (const FamilySpec& family : familySpecs())
        for (const ComponentSpec& component : family.components)
            if (family.hasSplitFiles() && !component.isInDenoiserFile() && !findComponent(component, file).empty())
                throw badInput(concat(file.path, " is a ", component.role == Role::Autoencoder ? "VAE" : "text encoder",
                                      ", and not a model."),
                               concat("Give the transformer's file as the model. This one is then found near it, or "
                                      "can be named with `model.",
                                      component.role == Role::Autoencoder ? vaeName : textEncoderName, "`."));
    throw badInput(concat(file.path, " holds no UNet or transformer of a model family that Burnish knows."),
                   "If it is a LoRA, use `burnish sample --lora` or `burnish import`. `burnish inspect` shows what it "
                   "holds.");
}

Pipeline readSingleFile(const TensorFile& file, const ModelSettings& settings) {
    const FamilySpec& detected = detectFamily(file);
    if (!detected.isSelectable || settings.family == autoFamily || settings.family == detected.id)
        return readSingleFileAs(detected, file, settings);
    TensorFile withoutConfigs = file;
    withoutConfigs.metadata.erase(configsKey);
    return readSingleFileAs(familySpec(settings.family), withoutConfigs, settings);
}

Pipeline readSingleFileAs(const FamilySpec& family, const TensorFile& file, const ModelSettings& settings) {
    Pipeline pipeline{.source = file.path,
                      .family = &family,
                      .index = storedConfig(file, "index").value_or(ConfigFile(file.path, publishedIndex(family))),
                      .scheduler = storedConfig(file, "scheduler").value_or(publishedScheduler(family, file.path)),
                      .settings = settings};
    for (const ComponentSpec& each : family.components) {
        const std::string& name = each.name;
        const ComponentSpec& component = pipeline.spec(name);
        if (const WeightFiles weights(file.path, findComponent(component, file)); !weights.tensors.empty()) {
            const auto config = family.hasSplitFiles() ? storedOrAdjacentConfig(file, name) : storedConfig(file, name);
            pipeline.parts.emplace(name, makePart(name, weights, config, pipeline));
        } else if (const fs::path companion = findCompanion(file.path, component.published.stems);
                   !companion.empty() && !settings.replacements().contains(name)) {
            pipeline.parts.emplace(name, readComponentFile(name, TensorFile(companion), pipeline));
        }
    }
    if (family.readFileSettings != nullptr)
        family.readFileSettings(pipeline, file);
    return pipeline;
}

Pipeline::Part readComponentFile(const std::string& name, const TensorFile& file, const Pipeline& base) {
    const ComponentSpec& component = base.spec(name);
    const WeightFiles weights(file.path, findComponent(component, file));
    if (weights.tensors.empty() && base.family->hasSplitFiles())
        throw publishedFilesWanted(concat(file.path, " holds no ", component.published.title, "."), {name}, base);
    if (weights.tensors.empty())
        throw badInput(concat(file.path, " holds no ", name, "."), concat("Give `model.", name, "` a file that does."),
                       {{"model." + name, ""}});
    if (component.validateFile != nullptr)
        component.validateFile(file);
    return makePart(name, weights, storedOrAdjacentConfig(file, name), base);
}

LazyTensors fromSingleFileNames(LazyTensors tensors, const Pipeline& base) {
    for (const auto& [name, part] : base.parts) {
        for (const std::string& prefix : base.spec(name).prefixes) {
            const LazyTensors found = under(prefix, tensors);
            if (found.empty())
                continue;
            std::erase_if(tensors, [&](const auto& each) { return each.first.starts_with(prefix); });
            tensors.merge(prefixed(name + ".", toDiffusersNames(base.spec(name), found, &part.config)));
        }
    }
    return tensors;
}

fs::path adjacentConfigOf(const fs::path& weights) {
    const fs::path beside = weights.parent_path() / "config.json";
    return split(weights.filename().string(), '.').front().ends_with("model") && isFile(beside) ? beside : fs::path();
}

std::optional<ConfigFile> storedConfig(const TensorFile& file, const std::string& name) {
    if (!file.metadata.contains(configsKey))
        return std::nullopt;
    const nlohmann::json configs = parseJsonObject(file.metadata.at(configsKey), file.path);
    if (!configs.contains(name) || !configs[name].is_object())
        return std::nullopt;
    return ConfigFile(file.path, configs[name]);
}

void requireFitsSingleFile(const Pipeline& pipeline) {
    const bool hasFormat = pipeline.family->detect != nullptr;
    if (!hasFormat || pipeline.parts.at(vaeName).config.text("_class_name", "") == "AutoencoderTiny")
        throw badInput(concat("A single file has no names for ",
                              hasFormat ? "a tiny autoencoder such as this one's" : pipeline.family->title + " models",
                              ", so ComfyUI and A1111 could not load it."),
                       "Export it as `diffusers` or `torch`.");
}

void writeSingleFile(const fs::path& path, const Pipeline& pipeline, Metadata metadata) {
    LazyTensors tensors;
    nlohmann::json configs{{"index", portable(pipeline.index)}, {"scheduler", portable(pipeline.scheduler)}};
    const bool isCheckpoint = pipeline.parts.contains(vaeName);
    for (const auto& [name, part] : pipeline.parts) {
        const ComponentSpec& component = pipeline.spec(name);
        const std::string module = component.moduleInDenoiser.empty() ? "" : component.moduleInDenoiser + ".";
        const LazyTensors own = pipeline.tensorsOf(name);
        tensors.merge(prefixed(isCheckpoint ? component.prefixes.front() : module,
                               component.toOriginal != nullptr ? component.toOriginal(own, part.config) : own));
        configs[name] = portable(part.config);
    }
    if (pipeline.family->writeFileSettings != nullptr)
        pipeline.family->writeFileSettings(tensors, pipeline);
    metadata[configsKey] = configs.dump();
    streamSafetensors(path, tensors, std::move(metadata));
}

} // namespace burnish
