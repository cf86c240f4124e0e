#include "app/commands.h"
#include "app/output.h"
#include "app/progress.h"
#include "core/text.h"
#include "session/import_job.h"
#include "session/setup_queries.h"

namespace burnish {
namespace {

int writeRecipe(const ImportArguments& arguments) {
    refuseUnconverted(arguments.source);
    const fs::path out = resolvePath(arguments.out);
    if (const std::string extension = asciiLower(out.extension()); extension != ".yaml" && extension != ".yml")
        throw badInput(concat("A config becomes a recipe, and `", arguments.out, "` is no name for one."),
                       "Make --out a new file, such as recipe.yaml.");
    if (std::error_code ignored; fs::exists(fs::symlink_status(out, ignored)))
        throw badInput(concat(out, " already exists."), "Choose another name for --out.");
    if (!arguments.averages.empty() || !arguments.recipe.empty())
        throw badInput(concat(arguments.averages.empty() ? "A recipe" : "--ema",
                              " goes with a checkpoint, and not with a config."),
                       "Leave it out.");
    if (std::ranges::count(arguments.data, "") > 0)
        throw badInput("--data is empty.", "Name the images to train on.");
    return runWithProgress([&](const Notify&, const StageProgress& onProgress) {
        const ImportedConfig imported = importConfigWithData(
            {arguments.source, arguments.model, {arguments.data.begin(), arguments.data.end()}, arguments.assignments},
            [&](int64_t done, int64_t total) { onProgress("Counting the images", done, total); });
        createFolder(out.parent_path());
        writeDurably(out, imported.yaml);
        return concat(imported.report, "\n\nTo train: burnish train ", arguments.out);
    });
}

} // namespace

int runImport(const ImportArguments& arguments) {
    if (isNamedAsConfig(arguments.source))
        return writeRecipe(arguments);
    if (arguments.out.empty())
        throw badInput("--out is empty.", "Name a new or empty folder for the run.");
    ImportRequest request{.source = arguments.source,
                          .averages = arguments.averages,
                          .out = arguments.out,
                          .trustsOrder = arguments.trustsOrder};
    if (!arguments.recipe.empty())
        request.draft.addFile(resolvePath(arguments.recipe));
    if (!arguments.data.empty())
        addDataArguments(request.draft, arguments.data);
    applyOptions(request.draft, arguments.model, arguments.assignments);
    return runWithProgress([&](const Notify& notify, const StageProgress& onProgress) {
        return concat(importRun(request, notify, onProgress), "\nTo train on: burnish resume ", arguments.out,
                      request.draft.data().empty() ? " --data IMAGES" : "");
    });
}

int runExport(const ExportRequest& request) {
    return runWithProgress(std::bind_front(exportTo, request));
}

int runMerge(const MergeArguments& arguments) {
    return runWithProgress([&](const Notify& notify, const StageProgress& onProgress) {
        const MergeOutcome report = runMerge(arguments.request, notify, onProgress);
        if (arguments.json)
            printJson({{"path", resolvePath(arguments.request.out).string()},
                       {"kept", report.kept},
                       {"least_kept", report.minKept},
                       {"least_kept_layer", report.minKeptLayer}});
        return report.summary;
    });
}

} // namespace burnish
