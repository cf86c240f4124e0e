#include "models/files/diffusers_folder.h"

#include "core/text.h"
#include "formats/json_file.h"
#include "models/files/name_table.h"

namespace burnish {
namespace {

// Without `_class_name`, defaults to the first family's pipeline class.
std::string pipelineClassOf(const ConfigFile& index) {
    std::set<std::string> known;
    for (const FamilySpec& family : familySpecs())
        known.insert(family.pipelineClasses.begin(), family.pipelineClasses.end());
    return index.choice("_class_name", familySpecs().front().pipelineClasses.front(), {known.begin(), known.end()});
}

// Other lists are a pipeline's settings.
bool isComponentEntry(const nlohmann::json& value) {
    return value.is_array() && (value.empty() || !value.front().is_number());
}

// They name the repository that a component came from, which an export must not.
ConfigFile withoutModularEntries(const ConfigFile& index) {
    auto kept = nlohmann::json::object();
    for (const auto& [key, value] : index.values().items())
        if (!isComponentEntry(value) && !key.ends_with("_class_name"))
            kept[key] = value;
    return {index.path(), kept};
}

// diffusers prefers the subfolder beside the index to the path that an entry names.
nlohmann::json withModularEntries(nlohmann::json index) {
    for (const auto& [name, entry] : index.items())
        if (isComponentEntry(entry))
            entry.push_back({{"pretrained_model_name_or_path", "."}, {"subfolder", name}, {"type_hint", entry}});
    return index;
}

void writeComponent(const fs::path& folder, const std::string& name, const Pipeline& pipeline,
                    const Metadata& metadata) {
    LazyTensors tensors;
    for (const auto& [path, tensor] : pipeline.tensorsOf(name))
        tensors[pipeline.storedPath(concat(name, ".", path))] = tensor;
    createFolder(folder);
    writeJson(folder / "config.json", portable(pipeline.parts.at(name).config));
    streamSafetensors(
        folder / (pipeline.spec(name).isOfTransformers() ? "model.safetensors" : "diffusion_pytorch_model.safetensors"),
        tensors, metadata);
}

void writeTokenizer(const fs::path& folder, const TokenizerSpec& spec, const TokenizerFiles& files,
                    const ConfigFile& encoder) {
    if (files.folder.empty())
        writePublishedTokenizer(folder, files, encoder.count("vocab_size", clipVocabularySize),
                                encoder.count("max_position_embeddings", 77));
    else
        copyTokenizer(files.folder, folder);
    for (const auto& [name, content] : spec.extraFiles)
        if (!isFile(folder / name))
            writeDurably(folder / name, content);
}

} // namespace

nlohmann::json publishedIndex(const FamilySpec& family) {
    auto index = nlohmann::json::parse(family.indexExtras);
    index["_class_name"] = family.pipelineClasses.front();
    for (const ComponentSpec& component : family.components) {
        index[component.name] = nlohmann::json::array(
            {component.isOfTransformers() ? "transformers" : "diffusers", component.classes.front()});
        if (component.tokenizer)
            index[component.tokenizer->folder] =
                nlohmann::json::array({"transformers", component.tokenizer->className});
    }
    return index;
}

ConfigFile publishedScheduler(const FamilySpec& family, const fs::path& source) {
    return {source, family.scheduler.empty() ? nlohmann::json::object() : nlohmann::json::parse(family.scheduler)};
}

nlohmann::json portable(const ConfigFile& config) {
    nlohmann::json values = config.values();
    for (const char* key : {"_name_or_path", "name_or_path", "dtype", "torch_dtype"})
        values.erase(key);
    return values;
}

Pipeline::Part readComponentFolder(const fs::path& folder) {
    return {ConfigFile(folder / "config.json"), [folder] {
                const WeightFiles files(folder);
                return WeightFiles(files.path, withCurrentNames(files.tensors));
            }};
}

Pipeline readDiffusersFolder(const fs::path& folder) {
    const ConfigFile index(indexIn(folder));
    const std::string pipelineClass = pipelineClassOf(index);
    const FamilySpec& family = *familyOfPipeline(pipelineClass);
    const auto subfolder = [&](const std::string& name) {
        return family.mayBeFlat() && !isFolder(folder / name) ? folder : folder / subfolderOf(index.values(), name);
    };
    const fs::path scheduler = subfolder("scheduler") / "scheduler_config.json";
    const bool hasScheduler = family.scheduler.empty() || index.values().contains("scheduler") || isFile(scheduler);
    Pipeline pipeline{folder, &family, index.path().filename() == indexName ? index : withoutModularEntries(index),
                      hasScheduler ? ConfigFile(scheduler) : publishedScheduler(family, index.path())};
    pipeline.knowsPrediction = !pipeline.scheduler.text("prediction_type", "").empty();
    for (const ComponentSpec& component : family.components) {
        if (isFile(subfolder(component.name) / "config.json"))
            pipeline.parts.emplace(component.name, readComponentFolder(subfolder(component.name)));
        // Where a family has split files, the index may leave a tokenizer out, to have the published one.
        if (component.tokenizer && (!family.hasSplitFiles() || index.values().contains(component.tokenizer->folder)))
            pipeline.tokenizers[component.name] = {subfolder(component.tokenizer->folder)};
    }
    for (const FamilySpec& other : familySpecs())
        if (other.detectFolder != nullptr && std::ranges::count(other.pipelineClasses, pipelineClass) > 0 &&
            other.detectFolder(pipeline))
            pipeline.family = &other;
    return pipeline;
}

void writeDiffusersFolder(const fs::path& folder, const Pipeline& pipeline, const Metadata& metadata) {
    nlohmann::json index = portable(pipeline.index);
    for (const char* absent : {"safety_checker", "feature_extractor", "image_encoder"})
        if (index.contains(absent))
            index[absent] = {nullptr, nullptr};
    if (index.contains("safety_checker"))
        index["requires_safety_checker"] = false;
    for (const auto& [name, part] : pipeline.parts) {
        writeComponent(folder / name, name, pipeline, metadata);
        if (name == vaeName)
            index[name] = {"diffusers", part.config.text("_class_name", "AutoencoderKL")};
        if (const std::optional<TokenizerSpec>& spec = pipeline.spec(name).tokenizer)
            writeTokenizer(folder / spec->folder, *spec, pipeline.tokenizers.at(name), part.config);
    }
    createFolder(folder / "scheduler");
    writeJson(folder / "scheduler/scheduler_config.json", portable(pipeline.scheduler));
    if (pipeline.family->isModularOnly)
        writeJson(folder / modularIndexName, withModularEntries(index));
    else
        writeJson(folder / indexName, index);
}

} // namespace burnish
