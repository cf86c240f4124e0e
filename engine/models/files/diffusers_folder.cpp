#include "models/files/diffusers_folder.h"

#include "core/text.h"
#include "formats/json_file.h"
#include "models/files/inferred_configs.h"
#include "models/files/name_table.h"

namespace burnish {
namespace {

std::string tokenizerOf(const std::string& encoder) {
    return encoder == textName ? "tokenizer" : "tokenizer_2";
}

Architecture architectureOf(const ConfigFile& index) {
    const std::string name =
        index.choice("_class_name", "StableDiffusionPipeline",
                     {"StableDiffusionPipeline", "StableDiffusionXLPipeline", "DDPMPipeline", "DDIMPipeline"});
    if (name.starts_with("DD"))
        return Architecture::Ddpm;
    return name == "StableDiffusionPipeline" ? Architecture::Sd1 : Architecture::Sdxl;
}

bool isSd2(const Pipeline& pipeline) {
    return pipeline.parts.contains(unetName) && pipeline.parts.contains(textName) &&
           pipeline.parts.at(unetName).config.flag("use_linear_projection", false) &&
           pipeline.parts.at(textName).config.text("hidden_act", "") == "gelu";
}

void writePart(const fs::path& folder, const std::string& name, const Pipeline::Part& part, const Metadata& metadata) {
    LazyTensors tensors;
    for (const auto& [path, tensor] : part.open().tensors)
        tensors[isTextEncoder(name) ? storedTextName(path) : path] = tensor;
    createFolder(folder);
    writeJson(folder / "config.json", portable(part.config));
    streamSafetensors(folder / (isTextEncoder(name) ? "model.safetensors" : "diffusion_pytorch_model.safetensors"),
                      tensors, metadata);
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
    for (const std::string& name : partNamesOf(architecture)) {
        if (isFile(place(name) / "config.json"))
            pipeline.parts.emplace(name, readPartFolder(place(name)));
        if (isTextEncoder(name))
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
        writePart(folder / name, name, part, metadata);
        if (name == vaeName)
            index[name] = {"diffusers", part.config.text("_class_name", "AutoencoderKL")};
        if (isTextEncoder(name))
            writeTokenizer(folder / tokenizerOf(name), pipeline.tokenizers.at(name),
                           part.config.count("vocab_size", publishedTokens),
                           part.config.count("max_position_embeddings", 77));
    }
    createFolder(folder / "scheduler");
    writeJson(folder / "scheduler/scheduler_config.json", portable(pipeline.scheduler));
    writeJson(folder / indexName, index);
}

} // namespace burnish
