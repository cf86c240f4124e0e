#include "train/run_source.h"

#include "recipe/run_name.h"

#include "core/hash.h"
#include "core/text.h"
#include "models/model_location.h"

namespace burnish {
namespace {

OpenedRun newRun(const fs::path& folder) {
    return {.folder = std::make_unique<LockedRun>(folder, LockedRun::Kind::New),
            .record = {randomId(), secondsSince1970()}};
}

RunRecord recordOf(const RunFolder& run, const Manifest& manifest) {
    try {
        return run.readRecord();
    } catch (const Error&) {
        return {manifest.runId, manifest.savedAt, manifest.totalSteps, manifest.parent};
    }
}

OpenedRun fork(Checkpoint checkpoint, const TrainRequest& request) {
    const auto parentRun = RunFolder::containing(checkpoint.folder);
    const int64_t step = checkpoint.manifest.step;
    const fs::path defaultFolder = concat(parentRun ? parentRun->root : checkpoint.folder, "-from-", step);
    OpenedRun opened = newRun(request.folder.empty() ? unusedName(defaultFolder) : request.folder);
    if (const std::string name = parentRun ? concat(parentRun->name(), "-from-", step) : "";
        opened.folder->place().root == defaultFolder && isRunName(name))
        opened.folder->setName(name);
    opened.record.parent = {checkpoint.manifest.runId, step, checkpoint.folder, request.weightsOnly};
    opened.source.draft = checkpoint.draft();
    if (request.weightsOnly) // The stored memory plan was for another run.
        opened.source.draft.addAssignment("memory=auto");
    if (parentRun && !request.weightsOnly)
        opened.record.firstStep = recordOf(*parentRun, checkpoint.manifest).firstStep;
    opened.source.checkpoint = std::move(checkpoint);
    opened.source.weightsOnly = request.weightsOnly;
    if (parentRun)
        opened.source.knownData = parentRun->readData();
    if (parentRun && !request.weightsOnly)
        opened.folder->metrics().load(parentRun->metrics(), step);
    return opened;
}

Checkpoint openParent(const RunFolder& run, const Parent& parent) {
    if (isCheckpoint(parent.checkpoint))
        if (Checkpoint checkpoint = openCheckpoint(parent.checkpoint, {}); checkpoint.manifest.runId == parent.runId)
            return checkpoint;
    throw badInput(concat(run.root, " has no checkpoint yet, and the one that it started from is no longer at ",
                          parent.checkpoint, "."),
                   "Resume that checkpoint from where it is now.");
}

void startWithoutCheckpoint(OpenedRun& opened, Channel& channel) {
    const RunFolder& run = opened.folder->folder();
    if (!run.checkpoints().empty())
        throw badInput(concat("Every checkpoint of ", run.root, " is damaged."),
                       "Restore one from a copy. Or remove them, and the run starts again from its beginning.");
    channel.notify(notices::Restart::NoCheckpoint);
    opened.record = run.readRecord();
    if (const auto& parent = opened.record.parent) {
        opened.source.checkpoint = openParent(run, *parent);
        opened.source.weightsOnly = parent->weightsOnly;
    }
}

// run.yaml overrides the checkpoint's recipe: it holds the user's edits, and changes that no checkpoint has seen yet.
OpenedRun resumeInPlace(const RunFolder& run, std::optional<Checkpoint> newest, Channel& channel) {
    OpenedRun opened{.folder = std::make_unique<LockedRun>(run.root, LockedRun::Kind::Existing), .isNew = false};
    if (newest && newestIntact(run, newest->manifest.step, [](const Notice&) {}))
        throw badInput(concat(run.root, " has saved a later checkpoint meanwhile."), "Resume again.");
    opened.source.checkpoint = newest ? std::move(newest) : newestIntact(run, -1, channel.notifyCallback());
    if (opened.source.checkpoint) {
        opened.record = recordOf(run, opened.source.checkpoint->manifest);
        opened.source.draft = opened.source.checkpoint->manifest.draft();
    } else {
        startWithoutCheckpoint(opened, channel);
    }
    if (isFile(run.recipe()))
        opened.source.draft.addFile(run.recipe());
    opened.source.knownData = run.readData();
    if (const Manifest* resumed = opened.source.resumed()) {
        opened.folder->metrics().load(run.metrics(), resumed->step);
        if (const int64_t lost = resumed->step - opened.record.firstStep - std::ssize(opened.folder->metrics().steps());
            lost > 0)
            channel.notify(notices::MetricsLost{run.metrics(), lost});
    }
    return opened;
}

// A checkpoint that cannot be verified counts as intact, so that it is left alone.
bool hasLaterCheckpoint(const RunFolder& run, int64_t step, const Notify& notify) {
    try {
        return newestIntact(run, step, notify).has_value();
    } catch (const Error&) {
        return true;
    }
}

OpenedRun resumeOrFork(const TrainRequest& request, Channel& channel) {
    const Notify notify = channel.notifyCallback();
    const fs::path from = resolvePath(request.from);
    const std::optional<RunFolder> run = isRun(from) ? RunFolder{from} : RunFolder::containing(from);
    const bool mayResumeInPlace =
        run && !request.weightsOnly && (request.folder.empty() || resolvePath(request.folder) == run->root);
    if (mayResumeInPlace && from == run->root)
        return resumeInPlace(*run, std::nullopt, channel);
    Checkpoint checkpoint = openCheckpoint(from, notify);
    if (mayResumeInPlace && !hasLaterCheckpoint(*run, checkpoint.manifest.step, notify))
        return resumeInPlace(*run, std::move(checkpoint), channel);
    return fork(std::move(checkpoint), request);
}

void requireInputsInPlace(const Recipe& recipe, const Dataset& known) {
    const auto mayBeGenerated = [&](const DataSource& source) { // Only if the run has not trained on any yet.
        return source.prior && std::ranges::none_of(known.images, [&](const DatasetImage& each) {
                   return isInside(each.file.path, source.path);
               });
    };
    std::vector<std::string> missing;
    if (isGone(recipe.model.base))
        missing.push_back(concat("The base model is not at ", recipe.model.base, "."));
    for (const DataSource& source : recipe.data)
        if (!source.path.empty() && !fs::exists(source.path) && !mayBeGenerated(source))
            missing.push_back(concat("The images are not at ", source.path, "."));
    if (!missing.empty())
        throw badInput(join(missing, " "), "Point to the new place (--model or --data on the command line). Burnish "
                                           "recognises what has moved by its fingerprint.");
}

} // namespace

OpenedRun openRun(const TrainRequest& request, Channel& channel) {
    if (request.from.empty()) {
        OpenedRun opened = newRun(request.isNamedByFolder ? unusedName(request.folder) : request.folder);
        opened.source.draft = request.draft;
        opened.source.sentDataset = request.sentDataset;
        opened.folder->setName(request.isNamedByFolder ? "" : request.draft.name());
        return opened;
    }
    channel.reportProgress("Checking the checkpoint");
    OpenedRun opened = resumeOrFork(request, channel);
    const std::string storedName = opened.source.checkpoint ? opened.source.checkpoint->manifest.draft().name() : "";
    const std::vector<DataSource> storedData = opened.source.draft.resolveStored().data;
    opened.source.draft.addLayersOf(request.draft);
    opened.source.draft.followMovedReferences(storedData);
    if (const std::string name = opened.source.draft.name(); opened.source.checkpoint && name != storedName)
        opened.folder->setName(name);
    if (request.weightsOnly)
        opened.source.draft = opened.source.draft.forNewRun({"groups"}); // The weights belong to those groups.
    opened.source.sentDataset = request.sentDataset;
    if (!request.sentDataset)
        requireInputsInPlace(opened.source.draft.resolveStored(), opened.source.knownData);
    return opened;
}

} // namespace burnish
