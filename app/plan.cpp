#include "session/plan.h"
#include "app/commands.h"
#include "app/output.h"
#include "app/progress.h"
#include "compute/gpu_support.h"
#include "core/text.h"
#include "data/survey.h"
#include "hub/model_headers.h"
#include "recipe/writing.h"

#include <cmath>
#include <iostream>

namespace burnish {
namespace {

// What the Set up page shows.
struct Outlook {
    ModelPlan model;
    std::optional<LengthPlan> length; // Only with the images.
    int64_t images = 0;
    RunForecast forecast;
    uint64_t downloadBytes = 0;
    uint64_t freeDiskBytes = freeBytesFor(resolvePath("."));

    const Recipe& recipe() const { return model.resolved.recipe; }
    int64_t steps() const { return length ? length->schedule.totalSteps : recipe().steps; }
    int64_t itemsPerEpoch() const { return length ? length->itemsPerEpoch : 0; }
    int64_t checkpoints() const { return checkpointsLeft(model, steps(), itemsPerEpoch(), freeDiskBytes); }
    bool fits() const { return forecast.peakBytes <= forecast.roomBytes; }
};

uint64_t cardBytesOf(const std::string& size) {
    const std::optional<uint64_t> bytes = parseBytes(size);
    if (!bytes)
        throw badInput(concat("--gpu-memory cannot be `", size, "`."), "Give a size with its unit, such as 12GiB.");
    return *bytes;
}

void addImages(Outlook& outlook, const Notify& notify, const StageProgress& onProgress) {
    const Recipe& recipe = outlook.recipe();
    if (recipe.data.empty()) {
        if (recipe.epochs > 0)
            throw badInput("The run's length is in `epochs`, so it depends on the images.",
                           "Give them with --data, or set `steps`.");
        return;
    }
    Dataset dataset =
        scanAndDump(recipe, {}, [&](int64_t done, int64_t total) { onProgress("Checking images", done, total); });
    for (const Problem& problem : dataset.findings.problems)
        notify(problem.message);
    dataset.dropLeftOut();
    outlook.length = planLength(recipe, dataset);
    outlook.images = std::ssize(dataset.images) - dataset.classCount();
}

Outlook lookAhead(const PlanArguments& arguments, const Notify& notify, const StageProgress& onProgress) {
    const uint64_t cardBytes = arguments.gpuMemory ? cardBytesOf(*arguments.gpuMemory) : 0;
    loadGpuSupport();
    RecipeDraft draft = draftOf(arguments.training);
    const ModelHeaders headers(draft.model(), [&] { onProgress("Reading the model's headers", 0, 0); });
    for (const auto& [key, path] : headers.paths())
        draft.addLiteral(key, path, "The model's headers");

    try {
        Outlook outlook{.model = planModel(draft), .downloadBytes = headers.downloadBytes()};
        if (outlook.model.problem)
            throw Error(*outlook.model.problem);
        addImages(outlook, notify, onProgress);
        outlook.forecast =
            cardBytes > 0 ? forecastOnCard(draft, cardBytes) : forecastRun(draft, arguments.training.device);
        return outlook;
    } catch (const Error& error) {
        throw headers.withIds(error);
    }
}

Json toJson(const Outlook& outlook) {
    const RunForecast& forecast = outlook.forecast;
    return {{"steps", outlook.steps()},
            {"checkpoints", outlook.checkpoints()},
            {"memory_bytes", forecast.peakBytes},
            {"fits", outlook.fits()},
            {"available_bytes", forecast.roomBytes},
            {"checkpoint_bytes", forecast.checkpointBytes},
            {"export_bytes", outlook.model.exportBytes},
            {"trained_parameters", outlook.model.trainedValues},
            {"step_seconds", orNull(forecast.stepSeconds)},
            {"host_bytes", forecast.hostBytes},
            {"download_bytes", outlook.downloadBytes},
            {"savings", forecast.savings},
            {"lossy_savings", forecast.losses},
            {"refusal", forecast.refusal ? forecast.refusal->withRemedy() : ""}};
}

Table figuresOf(const Outlook& outlook) {
    const RunForecast& forecast = outlook.forecast;
    const Recipe& recipe = outlook.recipe();
    const double minutes = recipe.save.everyMinutes;
    Table rows{
        {"Trains", concat(describeWhatIsTrained(recipe), ", with ", counted(outlook.model.trainedValues, "parameter"))},
        {"Steps",
         concat(outlook.steps(), " at ", settled(recipe.resolution), " px, with a batch size of ", recipe.batchSize)}};
    if (outlook.length)
        rows.push_back({"Images", describePlan(recipe, outlook.length->itemsPerEpoch, outlook.images)});
    if (outlook.downloadBytes > 0)
        rows.push_back({"Download", formatBytes(outlook.downloadBytes)});
    if (forecast.refusal)
        return rows;
    rows.push_back(
        {"Checkpoints", concat(outlook.checkpoints(), ", at ", formatBytes(forecast.checkpointBytes), " each and ",
                               formatBytes(forecast.checkpointBytes * outlook.checkpoints()), " in all",
                               minutes > 0 ? concat("; it also saves every ", minutes, " min") : "")});
    if (outlook.model.exportBytes > 0)
        rows.push_back(
            {"Export", concat(formatBytes(outlook.model.exportBytes), " for each checkpoint, for ComfyUI and A1111")});
    rows.push_back({"Memory", concat(formatBytes(forecast.peakBytes), " of the ", formatBytes(forecast.roomBytes),
                                     " available on ", forecast.devices, ", for ",
                                     counted(forecast.microBatch, "image"), " at a time")});
    if (forecast.hostBytes > 0)
        rows.push_back({"RAM", formatBytes(forecast.hostBytes) + " for offloaded blocks"});
    if (const std::optional<double> seconds = forecast.stepSeconds)
        rows.push_back(
            {"Time", concat("About ", formatDuration(std::ceil(*seconds * static_cast<double>(outlook.steps()))),
                            " at ", formatShort(*seconds), " s a step, besides encoding, previews and validation")});
    return rows;
}

void printOutlook(const Outlook& outlook, bool isForStatedCard) {
    const RunForecast& forecast = outlook.forecast;
    printTable(figuresOf(outlook));
    std::string verdict = outlook.fits() ? "It should fit." : "It may not fit. A trial before step 1 would tell.";
    if (forecast.refusal)
        verdict = "It does not fit. " + forecast.refusal->withRemedy();
    else if (isForStatedCard)
        verdict += " If the card also drives a screen, the run has that much less, and saves more.";
    std::cout << '\n';
    const std::string disk =
        describeDiskShortage(outlook.model, outlook.steps(), outlook.itemsPerEpoch(), outlook.freeDiskBytes);
    for (const std::string& sentence : {verdict, forecast.savings, forecast.losses, forecast.numerics, disk})
        if (!sentence.empty())
            std::cout << sentence << '\n';
}

} // namespace

int runPlan(const PlanArguments& arguments) {
    Outlook outlook;
    const int exitCode = runWithProgress([&](const Notify& notify, const StageProgress& onProgress) {
        outlook = lookAhead(arguments, notify, onProgress);
        return "";
    });
    if (exitCode != 0)
        return exitCode;
    if (arguments.json)
        printJson(toJson(outlook));
    else
        printOutlook(outlook, arguments.gpuMemory.has_value());
    return 0;
}

} // namespace burnish
