#include "models/files/diffusers_folder.h"

#include "formats/json_file.h"
#include "models/files/name_table.h"
#include "models/files/stored_configs.h"
#include "nn/tokenizers/qwen_tokenizer.h"

#include <ranges>

namespace burnish {
namespace {

std::string tokenizerOf(const std::string& encoder) {
    return encoder == textName ? "tokenizer" : "tokenizer_2";
}

Architecture architectureOf(const ConfigFile& index) {
    static const std::map<std::string, Architecture> classes{
        {"StableDiffusionPipeline", Architecture::Sd1}, {"StableDiffusionXLPipeline", Architecture::Sdxl},
        {"DDPMPipeline", Architecture::Ddpm},           {"DDIMPipeline", Architecture::Ddpm},
        {"FluxPipeline", Architecture::Flux1},          {"Flux2KleinPipeline", Architecture::Flux2}};
    const auto names = classes | std::views::keys;
    return classes.at(index.choice("_class_name", "StableDiffusionPipeline", {names.begin(), names.end()}));
}

bool isSd2(const Pipeline& pipeline) {
    return pipeline.parts.contains(unetName) && pipeline.parts.contains(textName) &&
           pipeline.parts.at(unetName).config.flag("use_linear_projection", false) &&
           pipeline.parts.at(textName).config.text("hidden_act", "") == "gelu";
}

void writePart(const fs::path& folder, const std::string& name, const Pipeline& pipeline, const Metadata& metadata) {
    LazyTensors tensors;
    for (const auto& [path, tensor] : pipeline.tensorsOf(name))
        tensors[isClip(name, pipeline.architecture) ? storedTextName(path) : path] = tensor;
    createFolder(folder);
    writeJson(folder / "config.json", portable(pipeline.parts.at(name).config));
    streamSafetensors(folder / (isTextEncoder(name) ? "model.safetensors" : "diffusion_pytorch_model.safetensors"),
                      tensors, metadata);
}

void writeTokenizer(const fs::path& folder, const std::string& encoder, const Pipeline& pipeline) {
    const TokenizerFiles& files = pipeline.tokenizers.at(encoder);
    const ConfigFile& config = pipeline.parts.at(encoder).config;
    if (files.folder.empty())
        writePublishedTokenizer(folder, files, config.count("vocab_size", publishedTokens),
                                config.count("max_position_embeddings", 77));
    else
        copyTokenizer(files.folder, folder);
    if (const fs::path chat = folder / "chat_template.jinja";
        pipeline.architecture == Architecture::Flux2 && !isFile(chat))
        writeDurably(chat, QwenTokenizer::chatTemplate());
}

} // namespace

Pipeline::Part readPartFolder(const fs::path& folder) {
    return {ConfigFile(folder / "config.json"), [folder] {
                const WeightFiles files(folder);
                return WeightFiles(files.path, withPresentNames(files.tensors));
            }};
}

Pipeline readDiffusersFolder(const fs::path& folder) {
    const ConfigFile index(folder / indexName);
    const Architecture architecture = architectureOf(index);
    // The first models that were published have no subfolders.
    const auto place = [&](const std::string& name) {
        return architecture == Architecture::Ddpm && !isFolder(folder / name) ? folder : folder / name;
    };
    Pipeline pipeline{folder, architecture, index, ConfigFile(place("scheduler") / "scheduler_config.json")};
    pipeline.knowsPrediction = isFlux(architecture) || !pipeline.scheduler.text("prediction_type", "").empty();
    for (const std::string& name : partNamesOf(architecture)) {
        if (isFile(place(name) / "config.json"))
            pipeline.parts.emplace(name, readPartFolder(place(name)));
        // The index of a FLUX model may leave a tokenizer out, to have the published one.
        if (isTextEncoder(name) && (!isFlux(architecture) || index.values().contains(tokenizerOf(name))))
            pipeline.tokenizers[name] = {folder / tokenizerOf(name)};
    }
    if (architecture == Architecture::Sd1 && isSd2(pipeline))
        pipeline.architecture = Architecture::Sd2;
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
        writePart(folder / name, name, pipeline, metadata);
        if (name == vaeName)
            index[name] = {"diffusers", part.config.text("_class_name", "AutoencoderKL")};
        if (isTextEncoder(name))
            writeTokenizer(folder / tokenizerOf(name), name, pipeline);
    }
    createFolder(folder / "scheduler");
    writeJson(folder / "scheduler/scheduler_config.json", portable(pipeline.scheduler));
    writeJson(folder / indexName, index);
}

} // namespace burnish
