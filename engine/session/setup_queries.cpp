#include "session/setup_queries.h"

#include "compute/device.h"
#include "compute/gpus.h"
#include "core/text.h"
#include "data/scan.h"
#include "models/files/pipeline_loader.h"
#include "models/model_location.h"
#include "runs/checkpoint_lookup.h"
#include "runs/format_version.h"
#include "runs/run_summaries.h"
#include "runs/samples.h"
#include "runs/weights_report.h"
#include "sample/training_samples.h"
#include "train/run_plan.h"

namespace burnish {
namespace {

void expandDatasetFiles(OpenedPaths& opened) {
    std::vector<std::string> notes;
    for (const fs::path& path : std::exchange(opened.data, {})) {
        const bool isDatasetFile = isConfigOfKind(path, ConfigKind::Dataset);
        for (const DataSource& source : dataSourcesOf(path, {}, notes)) {
            opened.data.push_back(source.path);
            if (isDatasetFile)
                opened.datasets.push_back(source);
        }
    }
    opened.report = join(notes, "\n\n");
}

} // namespace

AvailableDevices findDevices() {
    AvailableDevices devices;
    try {
        const DeviceChoice choice = chooseDevice("");
        devices.best = {choice.name, choice.reason};
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::OutOfGpuMemory)
            throw;
        devices.best = {deviceModelName(gpuDevice(0)), "it is the first GPU, though other programs fill it for now"};
    }
    for (const Gpu& gpu : cudaRuntime().gpus)
        devices.gpus.push_back(concat(gpu.name, ", ", formatBytes(gpu.bytes)));
    if (cudaRuntime().needsLibraries)
        devices.wanted = pinnedCudaLibraries();
    return devices;
}

Recipe storedRecipe(const fs::path& runOrCheckpoint) {
    if (!isRun(runOrCheckpoint))
        return Checkpoint{runOrCheckpoint, readManifest(runOrCheckpoint)}.draft().resolveStored();
    const RunFolder run{runOrCheckpoint};
    requireKnownFormat(run);
    const RunSummary summary = summariseRun(run);
    RecipeDraft draft =
        summary.newestIntact() != nullptr ? readManifest(summary.newestIntact()->folder).draft() : RecipeDraft();
    if (isFile(run.recipe()))
        draft.addFile(run.recipe());
    return draft.resolveStored();
}

bool isAtLastStep(const fs::path& runOrCheckpoint) {
    if (isRun(runOrCheckpoint))
        return summariseRun({runOrCheckpoint}).status == RunStatus::Finished;
    const Manifest manifest = readManifest(runOrCheckpoint);
    return manifest.step == manifest.totalSteps;
}

std::vector<SuggestedPrompt> suggestedPrompts(const RunFolder& run) {
    Recipe recipe = storedRecipe(run.root);
    if (!recipe.teachesEditing())
        recipe.preview.images = 0;
    const Dataset dataset = run.readData();
    std::vector<SuggestedPrompt> prompts;
    for (size_t slot = 0; const TrainingSample& sample : trainingSamplesOf(recipe, dataset)) {
        SuggestedPrompt suggested{sample.prompt, sample.quotesDataset};
        if (const std::vector<fs::path> kept = referenceFilesOf(run, slot++); recipe.teachesEditing() && !kept.empty())
            suggested.prompt.references = kept;
        else
            for (const DatasetImage& reference : sample.references)
                suggested.prompt.references.emplace_back(reference.file.path);
        if (sample.target) // It has the size of its reference, which the user may replace.
            suggested.prompt.width = suggested.prompt.height = std::nullopt;
        const auto textOf = [](const SuggestedPrompt& each) { return each.prompt.text; };
        const bool isRepeat = sample.target && std::ranges::count(prompts, sample.prompt.text, textOf) > 0;
        if ((sample.isOwn || recipe.preview.prompts.empty()) && !isRepeat)
            prompts.push_back(suggested);
    }
    if (prompts.empty())
        prompts.push_back({{dataset.images.empty() ? "" : dataset.images.front().caption()}, true});
    return prompts;
}

bool isRecipeFile(const fs::path& path) {
    const std::string extension = asciiLower(path.extension());
    return isFile(path) && (extension == ".yaml" || extension == ".yml") && configFormatOf(path) == nullptr;
}

ImportedConfig importConfigWithData(ConfigRequest request, const ScanProgress& onProgress) {
    request.countItems = [&](std::vector<DataSource> sources) -> int64_t {
        for (DataSource& source : sources) // They are counted even if their masks are still missing.
            source = {.path = source.path,
                      .repeats = source.repeats,
                      .subfolders = source.subfolders,
                      .kohyaFolders = source.kohyaFolders,
                      .prior = source.prior};
        try {
            return scanDataset(sources, {.onProgress = onProgress}).countWithRepeats();
        } catch (const Error& error) {
            if (!error.isBadInput())
                throw;
            return 0; // The images may be on another machine. The import report says so.
        }
    };
    request.findDataProblem = [&](const Recipe& recipe) -> std::string {
        try {
            const Dataset dataset = scanDataset(recipe.data, {.onProgress = onProgress});
            requireTokensInCaptions(recipe, dataset);
            const std::optional<Error> refusal = dataset.refusal();
            return refusal ? refusal->withRemedy() : "";
        } catch (const Error& error) {
            if (!error.isBadInput())
                throw;
            return error.withRemedy();
        }
    };
    request.familyIdOf = [](const std::string& model) -> std::string {
        try {
            RecipeDraft draft;
            draft.addLiteral("model.base", model, "The config's model");
            return openPipeline(draft.model()).family->id;
        } catch (const Error&) {
            return autoFamily;
        }
    };
    return importConfig(request);
}

OpenedPaths openPaths(const std::vector<fs::path>& paths, const ScanProgress& onProgress) {
    OpenedPaths opened;
    for (const fs::path& given : paths) {
        const fs::path jobConfig = resolvePath(given) / "config.yaml"; // In ai-toolkit's folder of a job.
        const fs::path path = isConfigOfKind(jobConfig, ConfigKind::Training) ? jobConfig : resolvePath(given);
        static const std::set<std::string> extensions{".safetensors", ".gguf", ".ckpt", ".pt", ".pth", ".bin"};
        const bool holdsTensors = extensions.contains(asciiLower(path.extension()));
        refuseUnconverted(path);
        if (isRecipeFile(path) || isConfigOfKind(path, ConfigKind::Training))
            opened.recipe = path;
        else if (isFolder(path) ? isModel(path) : holdsTensors && (!isFile(path) || isModel(path)))
            opened.model = path;
        else if (isFolder(path) ? isWeights(path) : holdsTensors)
            opened.fineTune = path;
        else if (RunFolder{path}.exists())
            opened.run = path;
        else if (const auto run = RunFolder::containing(path))
            opened.run = run->root;
        else
            opened.data.push_back(path);
    }
    if (opened.recipe.empty() || isRecipeFile(opened.recipe))
        expandDatasetFiles(opened);
    std::ranges::for_each(opened.data, requireUtf8Path);
    requireUtf8Path(opened.model);
    if (isRecipeFile(opened.recipe)) { // A recipe that cannot be read must not replace the one in use.
        RecipeDraft draft;
        draft.addFile(opened.recipe);
        draft.model();
    } else if (!opened.recipe.empty()) {
        opened.imported = importConfigWithData({opened.recipe, opened.model, opened.data}, onProgress);
        opened.report = opened.imported->report;
    }
    return opened;
}

} // namespace burnish
