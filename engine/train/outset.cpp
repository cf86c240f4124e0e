#include "train/outset.h"

#include "core/hash.h"
#include "core/text.h"
#include "models/location.h"

namespace burnish {
namespace {

Outset newRun(const fs::path& folder) {
    return {.run = std::make_unique<LockedRun>(folder, LockedRun::Kind::New),
            .record = {randomId(), secondsSince1970()}};
}

RunRecord recordOf(const RunFolder& run, const Manifest& manifest) {
    try {
        return run.readRecord();
    } catch (const Error&) {
        return {manifest.runId, manifest.savedAt, manifest.totalSteps, manifest.parent};
    }
}

Outset fork(Checkpoint checkpoint, const TrainRequest& request) {
    const auto source = RunFolder::around(checkpoint.folder);
    const int64_t step = checkpoint.manifest.step;
    const fs::path beside = concat(source ? source->root : checkpoint.folder, "-from-", step);
    Outset outset = newRun(request.folder.empty() ? unusedName(beside) : request.folder);
    outset.record.parent = {checkpoint.manifest.runId, step, checkpoint.folder, request.weightsOnly};
    outset.draft = checkpoint.draft();
    if (request.weightsOnly) // That plan was for another run.
        outset.draft.addAssignment("memory=auto");
    if (source && !request.weightsOnly)
        outset.record.firstStep = recordOf(*source, checkpoint.manifest).firstStep;
    outset.checkpoint = std::move(checkpoint);
    outset.weightsOnly = request.weightsOnly;
    if (source)
        outset.knownData = source->readData();
    if (source && !request.weightsOnly)
        outset.run->metrics().load(source->metrics(), step);
    return outset;
}

Checkpoint openParent(const RunFolder& run, const Parent& parent) {
    if (isCheckpoint(parent.checkpoint))
        if (Checkpoint checkpoint = openCheckpoint(parent.checkpoint, {}); checkpoint.manifest.runId == parent.runId)
            return checkpoint;
    throw badInput(concat(run.root, " has no checkpoint yet, and the one that it started from is no longer at ",
                          parent.checkpoint, "."),
                   "Resume that checkpoint from where it is now.");
}

Notify reportDamage(Channel& channel) {
    return [&channel](const std::string& message) { channel.post(DamageFound{message}); };
}

void startWithoutCheckpoint(Outset& outset, Channel& channel) {
    const RunFolder& run = outset.run->folder();
    if (!run.checkpoints().empty())
        throw badInput(concat("Every checkpoint of ", run.root, " is damaged."),
                       "Restore one from a copy. Or remove them, and the run starts again from its beginning.");
    channel.post(NoticeGiven{"The run has no checkpoint yet, so it starts again from its beginning."});
    outset.record = run.readRecord();
    if (const auto& parent = outset.record.parent) {
        outset.checkpoint = openParent(run, *parent);
        outset.weightsOnly = parent->weightsOnly;
    }
}

// run.yaml lies over the checkpoint's recipe: it holds the user's edits, and changes that no checkpoint has seen yet.
Outset sameRun(const RunFolder& run, std::optional<Checkpoint> newest, Channel& channel) {
    Outset outset{.run = std::make_unique<LockedRun>(run.root, LockedRun::Kind::Existing), .isNew = false};
    if (newest && newestWhole(run, newest->manifest.step, [](const std::string&) {}))
        throw badInput(concat(run.root, " has saved a later checkpoint meanwhile."), "Resume again.");
    outset.checkpoint = newest ? std::move(newest) : newestWhole(run, -1, reportDamage(channel));
    if (outset.checkpoint) {
        outset.record = recordOf(run, outset.checkpoint->manifest);
        outset.draft = outset.checkpoint->manifest.draft();
    } else {
        startWithoutCheckpoint(outset, channel);
    }
    if (isFile(run.recipe()))
        outset.draft.addFile(run.recipe());
    outset.knownData = run.readData();
    if (const Manifest* resumed = outset.resumed()) {
        outset.run->metrics().load(run.metrics(), resumed->step);
        if (const int64_t lost = resumed->step - outset.record.firstStep - std::ssize(outset.run->metrics().steps());
            lost > 0)
            channel.post(NoticeGiven{concat(run.metrics(), " has no readable line for ", counted(lost, "step"),
                                            ", which the loss curve will lack.")});
    }
    return outset;
}

// One that cannot be judged counts as whole, so that it is left alone.
bool hasLater(const RunFolder& run, int64_t step, const Notify& notify) {
    try {
        return newestWhole(run, step, notify).has_value();
    } catch (const Error&) {
        return true;
    }
}

Outset goOn(const TrainRequest& request, Channel& channel) {
    const Notify notify = reportDamage(channel);
    const fs::path from = resolvePath(request.from);
    const std::optional<RunFolder> run = isRun(from) ? RunFolder{from} : RunFolder::around(from);
    const bool mayStay =
        run && !request.weightsOnly && (request.folder.empty() || resolvePath(request.folder) == run->root);
    if (mayStay && from == run->root)
        return sameRun(*run, std::nullopt, channel);
    Checkpoint checkpoint = openCheckpoint(from, notify);
    if (mayStay && !hasLater(*run, checkpoint.manifest.step, notify))
        return sameRun(*run, std::move(checkpoint), channel);
    return fork(std::move(checkpoint), request);
}

void requireInputsInPlace(const Recipe& recipe, const Dataset& known) {
    const auto mayBeDrawn = [&](const DataSource& source) { // Not in place of those that the run has had.
        return source.prior && std::ranges::none_of(known.images, [&](const DatasetImage& each) {
                   return isInside(each.file.path, source.path);
               });
    };
    std::vector<std::string> missing;
    if (isGone(recipe.model.base))
        missing.push_back(concat("The base model is not at ", recipe.model.base, "."));
    for (const DataSource& source : recipe.data)
        if (!source.path.empty() && !fs::exists(source.path) && !mayBeDrawn(source))
            missing.push_back(concat("The images are not at ", source.path, "."));
    if (!missing.empty())
        throw badInput(join(missing, " "), "Point to the new place (--model or --data on the command line). Burnish "
                                           "recognises what has moved by its fingerprint.");
}

} // namespace

Outset findOutset(const TrainRequest& request, Channel& channel) {
    if (request.from.empty()) {
        Outset outset = newRun(request.folder);
        outset.draft = request.draft;
        return outset;
    }
    channel.reportProgress("Checking the checkpoint");
    Outset outset = goOn(request, channel);
    outset.draft.addLayersOf(request.draft);
    if (request.weightsOnly)
        outset.draft = outset.draft.forNewRun({"groups"}); // The weights are those of its groups.
    requireInputsInPlace(outset.draft.resolveStored(), outset.knownData);
    return outset;
}

} // namespace burnish
