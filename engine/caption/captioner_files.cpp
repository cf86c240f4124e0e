#include "caption/captioner_files.h"

#include "compute/precision.h"
#include "compute/vram_budget.h"
#include "core/bare_letters.h"
#include "core/hub_cache.h"
#include "core/text.h"
#include "families/components/qwen.h"
#include "formats/pipeline_index.h"
#include "hub/caption_models.h"
#include "hub/local_models.h"
#include "models/files/companion_files.h"
#include "models/files/name_table.h"
#include "models/files/single_file.h"

namespace burnish {
namespace {

using CaptionerLoader = std::unique_ptr<Captioner> (*)(const CaptionerFiles&);

Error notACaptioner(const std::string& problem) {
    return badInput(problem, concat("Choose Qwen3-VL, SmolVLM or a WD ViT tagger, such as ", smolVlmId, "."),
                    {{"model", smolVlmId}});
}

CaptionerLoader loaderFor(const ConfigFile& config) {
    static const std::map<std::string, CaptionerLoader> loaders{{"qwen3_vl", loadQwen3Vl}, {"idefics3", loadSmolVlm}};
    if (config.values().contains("pretrained_cfg"))
        return loadWdTagger;
    if (const auto found = loaders.find(config.text("model_type", "")); found != loaders.end())
        return found->second;
    throw notACaptioner(concat(config.path().parent_path(), " holds no model that Burnish can caption with."));
}

fs::path locateCaptioner(const std::string& source, const Notify& notify, const StageProgress& onProgress) {
    if (fs::path path = resolvePath(source); isFile(path) || isFolder(path))
        return path;
    if (!isHubId(source))
        throw notACaptioner(concat("There is no model at ", resolvePath(source), "."));
    fetchAsStage(source, notify, onProgress);
    return cachedModel(source).value();
}

// One of an encoder's shards, or the weights in a model's folder, stands for that folder.
fs::path folderOrLoneFile(const fs::path& path) {
    if (isFolder(path))
        return hasIndex(path) ? path / textEncoderName : path;
    const std::string name = path.filename();
    const bool isPartOfFolder = name.starts_with("model") || name == "config.json";
    return isPartOfFolder && isFile(path.parent_path() / "config.json") ? path.parent_path() : path;
}

// What a text encoder does not need may have been left out of its file.
bool isWholeQwen3Vl(const WeightFiles& weights) {
    if (!hasModule(weights.tensors, "model.visual.blocks.0") || !hasModule(weights.tensors, "model.norm"))
        return false;
    const int64_t width = shapeOf(weights, "model.embed_tokens")[1];
    const std::map<int64_t, int64_t> publishedLayers{{2048, 28}, {2560, 36}, {4096, 36}}; // By width: 2B, 4B and 8B.
    return (width < 4096 || hasModule(weights.tensors, "lm_head")) &&
           (!publishedLayers.contains(width) ||
            countModules(weights.tensors, "model.layers") == publishedLayers.at(width));
}

CaptionerFiles readComfyEncoder(const fs::path& file) {
    const ComponentSpec qwen = qwen3VlOf4B();
    WeightFiles weights(file, findComponent(qwen, TensorFile(file)));
    if (!isWholeQwen3Vl(weights))
        throw notACaptioner(concat(file, " does not hold all of Qwen3-VL, with its vision tower."));
    return {ConfigFile(file, inferWholeQwen3Vl(weights)), std::move(weights),
            findTokenizerNear(file, qwen.tokenizer.value())};
}

bool canCaptionWith(const fs::path& encoder) {
    try {
        if (isFolder(encoder))
            return loaderFor(ConfigFile(encoder / "config.json")) == loadQwen3Vl;
        return bareLetters(encoder.stem()).starts_with("qwen3vl") && !readComfyEncoder(encoder).weights.tensors.empty();
    } catch (const Error&) {
        return false;
    }
}

// A weight would otherwise be converted again for every token. It grows only where a GPU has room.
void castWeights(CaptionerFiles& files) {
    const at::ScalarType type = typeOf(files.precision);
    uint64_t denseBytes = 0;
    for (const auto& [name, tensor] : files.weights.tensors)
        denseBytes += tensor.values() * c10::elementSize(type);
    const bool hasRoom =
        !files.device.is_cpu() && denseBytes + 2 * captionWorkingBytes <= memoryOf(files.device).freeBytes;
    for (auto& [name, tensor] : files.weights.tensors) {
        if (tensor.shape.size() == 2 && (hasRoom || (!tensor.packed && type != at::kFloat))) {
            tensor = tensor.as(type);
            tensor.packed.reset();
        }
    }
}

} // namespace

std::vector<fs::path> findQwen3VlEncoders(const fs::path& comfyFolder) {
    std::vector<fs::path> encoders = findLocalTextEncoders(comfyFolder);
    std::erase_if(encoders, std::not_fn(canCaptionWith));
    return encoders;
}

CaptionerFiles findCaptionerFiles(const std::string& source, const Notify& notify, const StageProgress& onProgress) {
    const fs::path path = folderOrLoneFile(locateCaptioner(source, notify, onProgress));
    if (isFile(path)) {
        CaptionerFiles files = readComfyEncoder(path);
        if (files.folder.empty())
            files.folder = locateCaptioner(qwenTokenizerId, notify, onProgress).parent_path();
        return files;
    }
    if (!isFile(path / "config.json"))
        throw notACaptioner(concat(path, " has no config.json."));
    const ConfigFile config(path / "config.json");
    loaderFor(config);
    CaptionerFiles files{config, WeightFiles(path), path};
    files.weights.tensors = withCurrentNames(files.weights.tensors);
    if (hasIndex(path.parent_path()))
        files.folder = path.parent_path() / subfolderOf(ConfigFile(indexIn(path.parent_path())).values(), "tokenizer");
    return files;
}

std::unique_ptr<Captioner> loadCaptioner(CaptionerFiles files, at::Device device, Precision precision,
                                         const StageProgress& onProgress) {
    requirePrecision(device, precision);
    // Not fp16, which the decoders overflow.
    const bool hasFastBf16 = device.is_cpu() ? hasCpuFeature("avx512_bf16") : hasPrecision(device, Precision::Bf16);
    files.device = device;
    const Precision fastest = hasFastBf16 ? Precision::Bf16 : Precision::Fp32;
    files.precision = precision == Precision::Auto ? fastest : precision;
    castWeights(files);

    // The layers keep their readers, which must not outlive the callback.
    const auto total =
        std::ranges::count_if(files.weights.tensors, [](const auto& each) { return !each.second.packed; });
    const auto onRead = std::make_shared<std::function<void()>>(
        [&, done = 0]() mutable { onProgress("Loading the model", done++, total); });
    for (auto& [name, tensor] : files.weights.tensors)
        tensor.read = [read = tensor.read, whileLoading = std::weak_ptr(onRead)] {
            if (const auto report = whileLoading.lock())
                (*report)();
            return read();
        };
    return loaderFor(files.config)(files);
}

} // namespace burnish
