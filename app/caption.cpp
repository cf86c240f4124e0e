#include "app/commands.h"
#include "app/terminal.h"
#include "core/hub_cache.h"
#include "core/installation.h"
#include "core/os_resources.h"
#include "core/signals.h"
#include "core/text.h"
#include "data/scan.h"
#include "session/dataset_preview.h"
#include "train/channel.h"

namespace burnish {
namespace {

// A recipe gives the datasets with their triggers, the goal, and the model that the length should suit.
Recipe recipeFor(const CaptionArguments& arguments, CaptionRequest& request) {
    const RecipeDraft draft = draftOfData(arguments.paths);
    Recipe recipe = draft.layOver({});
    if (recipe.data.empty())
        throw badInput("The recipe has no images.", "Give a folder under `data`.");
    for (DataSource& source : recipe.data)
        if (arguments.trigger && !source.prior)
            source.trigger = *arguments.trigger;
    if (request.goal == Goal::Auto)
        request.goal = recipe.goal;
    const std::string base = draft.model().base;
    const bool isHere = base != starterModel && (!isHubId(base) || isFetched(base));
    if (arguments.length)
        request.length = *arguments.length;
    else if (!arguments.undo)
        request.length = captionLengthFor(base, isHere ? resolveWithTokenizer(draft).family : nullptr);
    return recipe;
}

std::optional<CaptionRewrite> latestJobOn(const Dataset& dataset, const fs::path& journal) {
    const std::vector<CaptionRewrite> rewrites = rewritesOf(dataset, readJournal(journal));
    const auto latest = std::ranges::find_if(rewrites.rbegin(), rewrites.rend(), &CaptionRewrite::isGenerated);
    return latest != rewrites.rend() ? std::optional(*latest) : std::nullopt;
}

// A job works the trigger into its sentences, so one that goes on has to find it in the captions as they were.
std::string likelyTriggerBefore(const CaptionRewrite& job, Dataset dataset) {
    std::map<std::string_view, std::string_view> texts;
    for (const CaptionEdit& edit : job.edits)
        texts[edit.file] = edit.before;
    for (DatasetImage& image : dataset.images)
        if (const auto text = texts.find(image.captionFile); text != texts.end())
            image.text = text->second;
    return findCaptionTargets(dataset, true).likelyTrigger;
}

int undoJob(const std::optional<CaptionRewrite>& latest, Terminal& terminal) {
    if (!latest)
        throw badInput("No captioning job on these images is left to undo.",
                       "If there has been one, check that PATH holds its images.");
    const std::optional<Error> conflict = undoChanges(latest->changes);
    removeQuietly(latest->entry);
    if (conflict)
        printWarning(conflict->problem());
    else
        terminal.print(concat("Undid the writing of ", counted(std::ssize(latest->edits), "caption"), "."));
    return 0;
}

} // namespace

int runCaption(const CaptionArguments& arguments) {
    CaptionRequest request = arguments.request;
    request.captioner.server.key = environmentVariable(chatKeyVariable);
    const Recipe recipe = recipeFor(arguments, request);
    const fs::path journal = captionJournalIn(userDataFolder());

    Terminal terminal;
    const StageProgress onProgress = [&](const std::string& stage, int64_t done, int64_t total) {
        if (deferredSignal() != 0)
            throw StopRequested();
        terminal.show(StageReached{stage, done, total});
    };
    const Dataset dataset = scanDataset(recipe.data, {.onProgress = std::bind_front(onProgress, "Checking images")});
    if (arguments.undo)
        return undoJob(latestJobOn(dataset, journal), terminal);
    const Notify notify = [&](const Notice& notice) { terminal.show(NoticeGiven{notice}); };
    for (const Problem& problem : dataset.findings.problems)
        notify(notices::ReportLine{problem.message});
    CaptionTargets found = findCaptionTargets(dataset, request.overwrite);
    if (found.targets.empty() && found.captioned == 0)
        throw badInput("None of these images can be captioned.", describePassedOver(found));
    if (!arguments.trigger && found.likelyTrigger.empty() && !found.targets.empty())
        if (const std::optional<CaptionRewrite> latestJob = latestJobOn(dataset, journal))
            found.likelyTrigger = likelyTriggerBefore(*latestJob, dataset);
    if (!arguments.trigger && !found.likelyTrigger.empty()) {
        terminal.print(concat("The earlier captions all start with `", found.likelyTrigger,
                              "`, so that is taken as the trigger. --trigger gives another, or with \"\" none."));
        found.targets = withDefaultTrigger(found.targets, found.likelyTrigger);
    }

    int64_t written = 0;
    const auto onWritten = [&](const CaptionTarget& target, const CaptionRewrite& rewrite) {
        ++written;
        terminal.printResult(concat(target.image.name, ": ", rewrite.edits.front().after));
    };
    const auto wrote = [&] { return concat("Wrote ", counted(written, "caption"), ". "); };
    try {
        deferSignals();
        const int64_t failures =
            CaptionSession().write(request, found.targets, recipe.data, journal, {notify, onProgress, onWritten});
        terminal.print(std::string(
            trimmed(concat(wrote(), failures > 0 ? concat(counted(failures, "image"), " got none. ") : "",
                           describePassedOver(found), found.captioned > 0 ? " --overwrite replaces captions." : ""))));
        return failures > 0 ? exitFailure : 0;
    } catch (const StopRequested&) {
        terminal.print(concat("Stopped. ", wrote(), "The same command goes on from here."));
        return exitSignalBase + deferredSignal();
    }
}

} // namespace burnish
