#include "runs/checkpoint_lookup.h"

#include "core/error.h"
#include "core/text.h"
#include "models/model_location.h"
#include "runs/format_version.h"

#include <ranges>

namespace burnish {
namespace {

Checkpoint openVerified(const fs::path& folder) {
    Checkpoint checkpoint{.folder = folder, .readLock = lockForReading(folder)};
    checkpoint.manifest = readManifest(folder);
    verifyChecksums(folder, checkpoint.manifest);
    return checkpoint;
}

} // namespace

RecipeDraft Checkpoint::draft() const {
    RecipeDraft draft = manifest.draft();
    const auto run = RunFolder::containing(folder);
    if (!run)
        return draft;
    const Recipe saved = draft.resolveStored();
    Recipe current;
    try {
        RecipeDraft edited = draft;
        edited.addFile(run->recipe());
        current = edited.resolveStored();
    } catch (const Error&) {
        return draft; // A checkpoint does not depend on its run's recipe.
    }
    if (isGone(saved.model.base))
        draft.addLiteral("model.base", current.model.base, run->recipe());
    for (size_t index = 0; index < std::min(saved.data.size(), current.data.size()); ++index) {
        const DataSource& now = current.data[index];
        if (!isFolder(saved.data[index].path))
            draft.addLiteral(concat("data.", index, ".path"), now.path, run->recipe());
        if (!std::ranges::all_of(saved.data[index].references, [](const fs::path& each) { return isFolder(each); }))
            draft.addList(concat("data.", index, ".references"), {now.references.begin(), now.references.end()},
                          run->recipe());
    }
    return draft;
}

bool isCheckpoint(const fs::path& folder) {
    return isFolder(folder) &&
           (RunFolder::containing(folder) || (isFile(folder / manifestName) && isFile(folder / weightsName)));
}

std::shared_ptr<File> lockForReading(const fs::path& checkpoint) {
    try {
        auto file = std::make_shared<File>(checkpoint / manifestName, File::Mode::Read);
        return file->tryLock() ? file : nullptr;
    } catch (const Error&) {
        return nullptr;
    }
}

Checkpoint openCheckpoint(const fs::path& runOrCheckpoint, const Notify& onDamaged) {
    const fs::path path = resolvePath(runOrCheckpoint);
    if (isCheckpoint(path))
        return openVerified(path);
    if (!isRun(path))
        throw badInput(concat(path, isFolder(path) || isFile(path) ? " is" : " does not exist, so it is",
                              " neither a run nor a checkpoint."),
                       isFile(path) ? "Another tool's file goes to `burnish import`, or to `burnish sample --lora`."
                                    : "Give a run's folder, or one of those in its checkpoints/.");
    if (auto newest = newestIntact({path}, -1, onDamaged))
        return *std::move(newest);
    if (const std::string machine = RunFolder{path}.remoteMachine(); !machine.empty())
        throw badInput(concat("No checkpoint of ", path, " has come home from ", machine, "."),
                       "Resume the run, or open it in the window, to fetch what it has saved.");
    throw badInput(concat(path, " has no intact checkpoint."), "Wait for the run to save one, or choose another run.");
}

std::optional<Checkpoint> newestIntact(const RunFolder& run, int64_t afterStep, const Notify& onDamaged) {
    requireListable(run.checkpointsFolder());
    requireKnownFormat(run);
    const auto folders = run.checkpoints();
    for (const auto& [step, folder] : folders | std::views::reverse) {
        if (step <= afterStep)
            break;
        try {
            return openVerified(folder);
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::Damage)
                throw;
            onDamaged(notices::DamagedCheckpointSkipped{step, error});
        }
    }
    return std::nullopt;
}

} // namespace burnish
