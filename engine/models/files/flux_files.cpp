#include "models/files/flux_files.h"

#include "core/installation.h"
#include "core/text.h"
#include "formats/fp8.h"
#include "models/files/companion_files.h"
#include "models/files/flux_configs.h"
#include "models/files/flux_names.h"
#include "models/files/inferred_configs.h"
#include "models/files/ldm_names.h"
#include "models/files/stored_configs.h"
#include "models/location.h"
#include "nn/tokenizers/qwen_tokenizer.h"

#include <nlohmann/json.hpp>

namespace burnish {
namespace {

constexpr const char* transformerPrefix = "model.diffusion_model.";
constexpr int64_t statesOfQwen8B = 12288;

struct PublishedPart {
    std::string title;
    std::string hubId;
    std::string sign;               // A module that only this kind of network has.
    std::string modelType;          // As transformers' configs say.
    std::string prefix;             // In a checkpoint.
    std::vector<std::string> stems; // Of the names that its file goes by, the most exact first.
};

bool readsQwen8B(const Pipeline& pipeline) {
    const auto transformer = pipeline.parts.find(transformerName);
    return transformer != pipeline.parts.end() &&
           transformer->second.config.count("joint_attention_dim", 1) == statesOfQwen8B;
}

// clang-format off
PublishedPart published(const std::string& name, const Pipeline& pipeline) {
    const bool isFlux1 = pipeline.architecture == Architecture::Flux1;
    if (name == transformerName && isFlux1)
        return {"transformer of FLUX.1", "black-forest-labs/FLUX.1-dev/flux1-dev.safetensors", "x_embedder", "", transformerPrefix};
    if (name == transformerName)
        return {"transformer of FLUX.2 klein", "black-forest-labs/FLUX.2-klein-base-4B/flux-2-klein-base-4b.safetensors", "x_embedder", "", transformerPrefix};
    if (name == vaeName && isFlux1)
        return {"VAE of FLUX.1", "Comfy-Org/z_image_turbo/split_files/vae/ae.safetensors", "decoder.conv_in", "", "vae.", {"ae"}};
    if (name == vaeName)
        return {"VAE of FLUX.2", "Comfy-Org/flux2-dev/split_files/vae/flux2-vae.safetensors", "bn", "", "vae.", {"flux2-vae"}};
    if (name == secondTextName)
        return {"T5-XXL encoder", "comfyanonymous/flux_text_encoders/t5xxl_fp16.safetensors", "encoder.block", "t5",
                "text_encoders.t5xxl.transformer.", {"t5xxl_fp16", "t5xxl_fp8_e4m3fn_scaled", "t5xxl_fp8_e4m3fn"}};
    if (isFlux1)
        return {"CLIP-L encoder", "comfyanonymous/flux_text_encoders/clip_l.safetensors", "embeddings", "clip_text_model",
                "text_encoders.clip_l.transformer.", {"clip_l"}};
    if (readsQwen8B(pipeline))
        return {"Qwen3 8B encoder", "Comfy-Org/flux2-klein-9B/split_files/text_encoders/qwen_3_8b.safetensors", "model.layers.0.self_attn.q_norm", "qwen3",
                "text_encoders.qwen3_8b.transformer.", {"qwen_3_8b", "qwen_3_8b_fp8mixed"}};
    return {"Qwen3 4B encoder", "Comfy-Org/z_image_turbo/split_files/text_encoders/qwen_3_4b.safetensors", "model.layers.0.self_attn.q_norm", "qwen3",
            "text_encoders.qwen3_4b.transformer.", {"qwen_3_4b"}};
}
// clang-format on

LazyTensors fluxToOurs(const std::string& name, const LazyTensors& stored) {
    if (name == transformerName)
        return fluxFromOriginal(stored);
    LazyTensors ours = withPresentNames(name == vaeName ? vaeFromLdm(stored) : stored);
    ours.erase("text_projection.weight"); // FLUX.1 has no use for these two of CLIP's.
    ours.erase("logit_scale");
    if (const auto tied = ours.find("encoder.embed_tokens.weight"); tied != ours.end())
        ours.emplace("shared.weight", tied->second);
    return ours;
}

// Empty if the file does not hold it.
LazyTensors findFluxPart(const std::string& name, const TensorFile& file, const Pipeline& base) {
    const PublishedPart part = published(name, base);
    for (const std::string& prefix : {part.prefix, name + ".", std::string()})
        if (LazyTensors tensors = fluxToOurs(name, withoutFp8(under(prefix, file.weights)));
            hasModule(tensors, part.sign))
            return tensors;
    return {};
}

Pipeline::Part partOf(const std::string& name, const TensorFile& file, LazyTensors tensors, const Pipeline& base) {
    const WeightFiles weights(file.path, std::move(tensors));
    const std::optional<ConfigFile> own = configWith(file, name);
    return {own ? *own
                : inferFluxConfig(name, weights, base.architecture,
                                  base.parts.contains(name) ? &base.parts.at(name).config : nullptr),
            [weights] { return WeightFiles(weights); }};
}

fs::path namedTokenizer(const std::string& name, const char* folderInModel) {
    const fs::path path = requirePart("tokenizer", name);
    if (!isFile(path))
        return isFolder(path / folderInModel) ? path / folderInModel : path;
    if (const fs::path file = path.filename();
        file != "tokenizer.json" && file != "spiece.model" && file != "vocab.json")
        throw badInput(concat("Burnish knows a tokenizer by its file's name, and cannot tell what ", path, " is."),
                       "Give `model.tokenizer` a tokenizer.json or spiece.model, or the folder that holds it.",
                       {{"model.tokenizer", ""}});
    return path.parent_path();
}

fs::path requireQwenTokenizer(const fs::path& encoder) {
    if (fs::path found = qwenTokenizerNear(encoder); !found.empty())
        return found;
    throw badInput(
        concat(encoder, " comes without Qwen3's tokenizer."),
        concat("Set `model.tokenizer` to the hub id ", qwenTokenizerId, ", or to that file on this machine."),
        {{"model.tokenizer", qwenTokenizerId}});
}

// The two kinds of klein have the same tensors, so only the name that a file was published under tells them apart.
std::optional<bool> isNamedDistilled(const fs::path& file) {
    std::string name = asciiLower(file.stem());
    std::erase_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; });
    for (const std::string size : {"4b", "9b"}) {
        if (name.starts_with("flux2kleinbase" + size))
            return false;
        for (const char* variant : {"", "fp8", "kv", "kvfp8"})
            if (name == concat("flux2klein", size, variant))
                return true;
    }
    return std::nullopt;
}

void settleVariant(Pipeline& pipeline) {
    constexpr int64_t schnellTokens = 256;
    ModelSettings& settings = pipeline.settings;
    const ConfigFile& transformer = pipeline.parts.at(transformerName).config;
    if (pipeline.architecture == Architecture::Flux2) {
        if (!settings.distilled && settings.isOfFormat1) // It took a single file for base.
            settings.distilled = pipeline.index.flag(distilledKey, false);
        if (!settings.distilled && (!pipeline.knowsDistillation || !settings.transformer.empty()))
            settings.distilled = isNamedDistilled(transformer.path());
        pipeline.knowsDistillation |= settings.distilled.has_value();
    } else if (!transformer.flag("guidance_embeds", false) && !settings.textTokens) {
        settings.textTokens = pipeline.index.count(textTokensKey, settings.isOfFormat1 ? 512 : schnellTokens);
    }
}

} // namespace

bool isFluxFile(const TensorFile& file) {
    const auto holdsOneUnder = [&](const std::string& prefix) {
        const auto has = [&](const char* name) { return file.weights.contains(prefix + name); };
        return (has("img_in.weight") && has("single_blocks.0.linear1.weight") && has("time_in.in_layer.weight")) ||
               (has("x_embedder.weight") && has("single_transformer_blocks.0.attn.norm_q.weight"));
    };
    return holdsOneUnder("") || holdsOneUnder(transformerPrefix) || holdsOneUnder("transformer.");
}

Pipeline readFluxFile(const TensorFile& file, const ModelSettings& settings) {
    LazyTensors transformer = findFluxPart(transformerName, file, publishedFlux(file.path, Architecture::Flux1, false));
    Pipeline pipeline = publishedFlux(
        file.path, hasModule(transformer, "single_stream_modulation") ? Architecture::Flux2 : Architecture::Flux1,
        hasModule(transformer, "time_text_embed.guidance_embedder"));
    if (hasModule(transformer, "time_guidance_embed.guidance_embedder"))
        throw badInput(concat(file.path, " is FLUX.2 dev, which Burnish cannot train."), "Choose FLUX.2 klein base.");
    if (const WeightFiles weights(file.path, transformer);
        shapeOf(weights, "x_embedder")[1] != shapeOf(weights, "proj_out")[0])
        throw badInput(
            concat(file.path, " takes a second image, as FLUX.1 Fill, Canny and Depth do, so Burnish cannot train it."),
            "Choose the text-to-image model that it goes with.");
    const std::optional<ConfigFile> index = storedConfig(file, "index");
    pipeline.index = index.value_or(pipeline.index);
    pipeline.knowsDistillation = index || pipeline.architecture == Architecture::Flux1;
    pipeline.scheduler = storedConfig(file, "scheduler").value_or(pipeline.scheduler);
    pipeline.parts.emplace(transformerName, partOf(transformerName, file, std::move(transformer), pipeline));

    for (const std::string& name : partNamesOf(pipeline.architecture)) {
        if (pipeline.parts.contains(name))
            continue;
        if (LazyTensors tensors = findFluxPart(name, file, pipeline); !tensors.empty())
            pipeline.parts.emplace(name, partOf(name, file, std::move(tensors), pipeline));
        else if (const fs::path companion = companionOf(file.path, published(name, pipeline).stems);
                 !companion.empty() && !settings.replacements().contains(name))
            pipeline.parts.emplace(name, readFluxPart(name, TensorFile(companion), pipeline));
    }
    return pipeline;
}

Pipeline::Part readFluxPart(const std::string& name, const TensorFile& file, const Pipeline& base) {
    LazyTensors tensors = findFluxPart(name, file, base);
    if (tensors.empty())
        throw fluxPartsWanted(concat(file.path, " holds no ", published(name, base).title, "."), {name}, base);
    return partOf(name, file, std::move(tensors), base);
}

void completeFlux(Pipeline& pipeline) {
    const ModelSettings& settings = pipeline.settings;
    for (const auto& [name, part] : pipeline.parts)
        if (const PublishedPart wanted = published(name, pipeline);
            part.config.text("model_type", "") != wanted.modelType && isTextEncoder(name))
            throw fluxPartsWanted(concat(part.config.path(), " is not that of a ", wanted.title, "."), {name},
                                  pipeline);

    const bool isFlux1 = pipeline.architecture == Architecture::Flux1;
    const std::string encoder = isFlux1 ? secondTextName : textName;
    if (!settings.tokenizer.empty())
        pipeline.tokenizers[encoder] = {namedTokenizer(settings.tokenizer, isFlux1 ? "tokenizer_2" : "tokenizer")};
    else if (!pipeline.tokenizers.contains(encoder))
        pipeline.tokenizers[encoder] = {isFlux1 ? resourcesFolder() / "t5"
                                                : requireQwenTokenizer(pipeline.parts.at(textName).config.path())};
    pipeline.tokenizers.try_emplace(textName);

    settleVariant(pipeline);
    nlohmann::json index = publishedFlux(pipeline.source, pipeline.architecture, false).index.values();
    index.update(pipeline.index.values()); // An export then names the tokenizers that it holds.
    if (settings.textTokens)
        index[textTokensKey] = *settings.textTokens;
    if (settings.distilled && !isFlux1)
        index[distilledKey] = *settings.distilled;
    pipeline.index = pipeline.index.with(index);
    if (isFile(pipeline.source))
        nameFoundFiles(pipeline);
}

void requireKnownDistillation(const Pipeline& pipeline) {
    if (!pipeline.knowsDistillation)
        throw badInput(
            concat(pipeline.source, " does not show whether it is FLUX.2 klein base or the distilled klein."),
            "Set `model.distilled` to true if it makes an image in four steps, and to false if it is base "
            "or a fine-tune of base. Or give the file the name that it was published under.",
            {{"model.distilled", ""}});
}

Error fluxPartsWanted(std::string problem, const std::vector<std::string>& names, const Pipeline& pipeline) {
    std::vector<std::string> remedies;
    WantedSettings wanted;
    for (const std::string& name : names) {
        const PublishedPart part = published(name, pipeline);
        remedies.push_back(concat("Get ", fs::path(part.hubId).filename(), ", the ", part.title,
                                  ", and name it with `model.", name,
                                  "`. To have it downloaded, give that key the hub id ", part.hubId, "."));
        wanted["model." + name] = part.hubId;
    }
    return badInput(std::move(problem), join(remedies, "\n"), std::move(wanted));
}

void writeFluxFile(const fs::path& path, const Pipeline& pipeline, Metadata metadata) {
    LazyTensors tensors;
    for (const auto& [name, part] : pipeline.parts) {
        LazyTensors own = pipeline.tensorsOf(name);
        if (name == transformerName)
            own = fluxToOriginal(own, FluxConfig(part.config));
        else if (name == vaeName)
            own = vaeToLdm(own);
        else if (isClip(name, pipeline.architecture))
            own = prefixed("text_model.", own);
        tensors.merge(prefixed(pipeline.parts.size() > 1 ? prefixInFluxFile(name, pipeline) : "", own));
    }
    streamSafetensors(path, tensors, withConfigs(std::move(metadata), pipeline));
}

std::string prefixInFluxFile(const std::string& name, const Pipeline& pipeline) {
    return published(name, pipeline).prefix;
}

} // namespace burnish
