#include "app/commands.h"
#include "app/output.h"
#include "app/progress.h"
#include "compute/cuda_loader.h"
#include "core/hub_cache.h"
#include "core/text.h"
#include "data/dataset_report.h"
#include "hub/model_headers.h"
#include "recipe/recipe_writer.h"
#include "session/plan_views.h"

#include <cmath>
#include <iostream>

namespace burnish {
namespace {

// The same views of the run's plan as the Set up page shows.
struct PlanReport {
    ModelPlan model;
    std::optional<LengthPlan> length; // Absent without a dataset.
    int64_t images = 0;
    int64_t regularisationImages = 0;
    RunForecast forecast;
    uint64_t downloadBytes = 0;
    uint64_t freeDiskBytes = freeBytesFor(resolvePath("."));

    const Recipe& recipe() const { return model.resolved.recipe; }
    int64_t steps() const { return length ? length->schedule.totalSteps : recipe().steps; }
    int64_t itemsPerEpoch() const { return length ? length->itemsPerEpoch : 0; }
    int64_t checkpoints() const { return checkpointsKept(model, steps(), itemsPerEpoch(), freeDiskBytes); }
    // Without a dataset, it takes a typical one.
    double overheadSeconds() const {
        return forecast.time.value().overhead(recipe(), steps(), length ? images + regularisationImages : 20);
    }
    bool fits() const { return forecast.peakBytes <= forecast.availableBytes; }
};

uint64_t parseVramBytes(const std::string& size) {
    const std::optional<uint64_t> bytes = parseBytes(size);
    if (!bytes)
        throw badInput(concat("--gpu-memory cannot be `", size, "`."), "Give a size with its unit, such as 12GiB.");
    return *bytes;
}

void addImages(PlanReport& report, const Notify& notify, const StageProgress& onProgress) {
    const Recipe& recipe = report.recipe();
    if (recipe.data.empty()) {
        if (recipe.epochs > 0)
            throw badInput("The run's length is in `epochs`, so it depends on the images.",
                           "Give them with --data, or set `steps`.");
        return;
    }
    Dataset dataset =
        scanAndDump(recipe, {}, [&](int64_t done, int64_t total) { onProgress("Checking images", done, total); });
    for (const Problem& problem : dataset.findings.problems)
        notify(notices::ReportLine{problem.message});
    dataset.dropLeftOut();
    report.length = planLength(recipe, dataset);
    for (const std::string& warning : report.length->warnings)
        notify(notices::ReportLine{warning});
    report.regularisationImages = dataset.regularisationCount();
    report.images = std::ssize(dataset.images) - report.regularisationImages;
}

// The user has not asked for the preset's adapter, so the plan does without one that is out of reach.
void addAdapters(ModelHeaders& headers, const ModelPlan& plan, const Notify& notify,
                 const CancelCheck& checkCancelled) {
    for (const FrozenAdapterSettings& adapter : plan.resolved.recipe.model.adapters) {
        const std::string& source = adapter.path;
        try {
            headers.addAdapter(source, checkCancelled);
        } catch (const Error&) {
            if (std::ranges::count(plan.defaults.model.adapters, source, &FrozenAdapterSettings::path) == 0)
                throw;
            notify(notices::ReportLine{concat("The plan leaves out this model's training adapter, ", source,
                                              ", which cannot be fetched now. Training downloads it first.")});
        }
    }
}

PlanReport makeReport(const PlanArguments& arguments, const Notify& notify, const StageProgress& onProgress) {
    const uint64_t vramBytes = arguments.gpuMemory ? parseVramBytes(*arguments.gpuMemory) : 0;
    loadGpuSupport();
    const RecipeDraft draft = draftOf(arguments.training);
    const auto checkCancelled = [&] { onProgress("Reading the model's headers", 0, 0); };
    ModelHeaders headers(draft.model(), checkCancelled);
    std::optional<CacheOverlay> overlay(headers.paths());
    try {
        PlanReport report{.model = planModel(draft)};
        if (report.model.problem)
            throw Error(*report.model.problem);
        for (const std::string& warning : report.model.warnings)
            notify(notices::ReportLine{warning});
        addAdapters(headers, report.model, notify, checkCancelled);
        overlay.emplace(headers.paths());
        report.downloadBytes = headers.downloadBytes();
        addImages(report, notify, onProgress);
        const LargestExample largest = report.length ? report.length->largestExample : LargestExample();
        report.forecast = vramBytes > 0 ? forecastOnGpu(draft, vramBytes, largest)
                                        : forecastRun(draft, arguments.training.device, largest);
        return report;
    } catch (const Error& error) {
        throw headers.withIds(error);
    }
}

Json toJson(const PlanReport& report) {
    const RunForecast& forecast = report.forecast;
    const Json settled = burnish::toJson(Recipe{.precision = forecast.precision, .matmul = forecast.matmul});
    return {{"model", report.model.detected},
            {"steps", report.steps()},
            {"resolutions", resolutionsOf(report.recipe())},
            {"checkpoints", report.checkpoints()},
            {"memory_bytes", forecast.peakBytes},
            {"fits", report.fits()},
            {"available_bytes", forecast.availableBytes},
            {"checkpoint_bytes", forecast.refusal ? report.model.checkpointBytes : forecast.checkpointBytes},
            {"export_bytes", report.model.exportBytes},
            {"trained_parameters", report.model.trainedParameters},
            {"step_seconds", forecast.time ? Json(forecast.time->step) : Json()},
            {"overhead_seconds", forecast.time ? Json(report.overheadSeconds()) : Json()},
            {"precision", settled.at("precision")},
            {"matmul", settled.at("matmul")},
            {"eight_bit_speedup", orNull(forecast.eightBitSpeedup)},
            {"host_bytes", forecast.hostBytes},
            {"download_bytes", report.downloadBytes},
            {"savings", forecast.savings},
            {"lossy_savings", forecast.lossySavings},
            {"refusal", forecast.refusal ? forecast.refusal->withRemedy() : ""}};
}

Table tableOf(const PlanReport& report) {
    const RunForecast& forecast = report.forecast;
    const Recipe& recipe = report.recipe();
    const double minutes = recipe.save.everyMinutes;
    Table rows{{"Model", report.model.detected},
               {"Trains",
                concat(describeWhatIsTrained(recipe), ", with ", counted(report.model.trainedParameters, "parameter"))},
               {"Steps", concat(report.steps(), " at ", describeResolutions(recipe), ", with a batch size of ",
                                recipe.batchSize)}};
    if (report.length)
        rows.push_back({"Images", describePlan(recipe, report.length->itemsPerEpoch, report.images)});
    if (report.regularisationImages > 0)
        rows.push_back({"Regularisation", concat(counted(report.regularisationImages, "image"),
                                                 ", of which one is paired with each training image")});
    if (report.downloadBytes > 0)
        rows.push_back({"Download", formatBytes(report.downloadBytes)});
    if (forecast.refusal)
        return rows;
    rows.push_back(
        {"Checkpoints", concat(report.checkpoints(), ", at ", formatBytes(forecast.checkpointBytes), " each and ",
                               formatBytes(forecast.checkpointBytes * report.checkpoints()), " in all",
                               minutes > 0 ? concat("; it also saves every ", minutes, " min") : "")});
    if (report.model.exportBytes > 0)
        rows.push_back(
            {"Export", concat(formatBytes(report.model.exportBytes), " for each checkpoint, for ComfyUI and A1111")});
    rows.push_back({"Memory", concat(formatBytes(forecast.peakBytes), " of the ", formatBytes(forecast.availableBytes),
                                     " available on ", forecast.devices, ", for ",
                                     counted(forecast.microBatch, "image"), " at a time")});
    if (forecast.hostBytes > 0)
        rows.push_back({"RAM", formatBytes(forecast.hostBytes) + " for block swap"});
    if (const std::optional<TimeForecast>& time = forecast.time) {
        const double overhead = report.overheadSeconds();
        rows.push_back(
            {"Time",
             concat("About ", formatDuration(std::ceil(time->step * static_cast<double>(report.steps()) + overhead)),
                    ": ", formatShort(time->step), " s a step, and ", formatDuration(std::ceil(overhead)),
                    " for loading, caching, samples, validation and saving")});
    }
    if (const std::optional<double> speedup = forecast.eightBitSpeedup;
        speedup > 1.1 && forecast.matmul == Matmul::Plain)
        rows.push_back(
            {"Faster",
             concat("Steps about ", std::round(10 * *speedup) / 10, " times as fast with --set matmul=int8",
                    recipe.memory.base == BaseFormat::Auto ? "" : " --set memory.base=auto", ", which is lossy")});
    else if (speedup && speedup < 1.05 && forecast.matmul != Matmul::Plain)
        rows.push_back({"Matmuls", "8 bits gain nothing for this model on this device"});
    return rows;
}

void printPlanReport(const PlanReport& report, bool isForStatedGpu) {
    const RunForecast& forecast = report.forecast;
    printTable(tableOf(report));
    std::string verdict = report.fits() ? "It should fit." : "It may not fit. A test before step 1 would tell.";
    if (forecast.refusal)
        verdict = "It does not fit. " + forecast.refusal->withRemedy();
    else if (isForStatedGpu)
        verdict += " If the GPU also drives a screen, the run has that much less, and saves more.";
    std::cout << '\n';
    const std::string disk =
        describeDiskShortage(report.model, report.steps(), report.itemsPerEpoch(), report.freeDiskBytes);
    for (const std::string& sentence : {verdict, forecast.savings, forecast.lossySavings, forecast.numerics, disk})
        if (!sentence.empty())
            std::cout << sentence << '\n';
}

} // namespace

int runPlan(const PlanArguments& arguments) {
    PlanReport report;
    const int exitCode = runWithProgress([&](const Notify& notify, const StageProgress& onProgress) {
        report = makeReport(arguments, notify, onProgress);
        return "";
    });
    if (exitCode != 0)
        return exitCode;
    if (arguments.json)
        printJson(toJson(report));
    else
        printPlanReport(report, arguments.gpuMemory.has_value());
    return 0;
}

} // namespace burnish
