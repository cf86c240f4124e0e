#include "runs/locked_run.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"
#include "recipe/recipe_draft.h"
#include "recipe/stored_recipe.h"
#include "runs/format_version.h"

#include <set>
#include <utility>

namespace burnish {
namespace {

// A trainer that was killed before writing run.yaml leaves only these, which may be overwritten.
bool isFromAbortedStart(const RunFolder& run, const fs::path& entry) {
    const std::set<fs::path> early{run.nameFile(), run.record(), run.data(), run.metrics()};
    return entry == run.lock() || (isFile(run.lock()) && isPartial(entry)) ||
           (stampOf(run.lock()).bytes > 0 && early.contains(entry));
}

void requireEmptyFolder(const RunFolder& run) {
    const std::string remedy = "Choose a new or empty folder for the run.";
    if (isFile(run.root))
        throw badInput(concat(run.root, " is a file."), remedy);
    if (run.exists())
        throw badInput(concat(run.root, " already holds a run."), "Resume it, or choose a new or empty folder.");
    if (const fs::path other = enclosingRun(run.root.parent_path()); !other.empty())
        throw badInput(concat(run.root, " lies inside the run ", other, "."), "Choose a folder outside it.");
    for (const fs::path& entry : entriesOf(run.root))
        if (!isFromAbortedStart(run, entry))
            throw badInput(concat(run.root, " already holds other files."), remedy);
}

std::unique_ptr<FolderDescriptor> pinFolder(const RunFolder& run, LockedRun::Kind kind) {
    if (kind == LockedRun::Kind::Existing) {
        requireKnownFormat(run);
    } else {
        requireEmptyFolder(run);
        createFolder(run.root);
    }
    return std::make_unique<FolderDescriptor>(run.root);
}

std::unique_ptr<RunLock> acquireLock(const RunFolder& run, LockedRun::Kind kind) {
    auto lock = std::make_unique<RunLock>(run);
    if (kind == LockedRun::Kind::Existing)
        return lock;
    requireEmptyFolder(run); // Another trainer may have come and gone before we took the lock.
    const fs::path probe = partialOf(run.root / "trial");
    writeDurably(probe, "trial");
    removeQuietly(probe);
    return lock;
}

} // namespace

void removeFilesOfStart(const RunFolder& run) {
    for (const fs::path& created :
         {run.recipe(), run.samplesFolder(), run.targetsFolder(), run.tensorBoardFolder(), run.baseFolder(),
          run.nameFile(), run.record(), run.data(), run.metrics(), run.lock()})
        removeQuietly(created);
    std::error_code ignored;
    fs::remove(run.checkpointsFolder(), ignored); // Only if it is empty.
}

std::vector<fs::path> rewindRun(const RunFolder& run, int64_t step) {
    for (const fs::path& folder : {run.root, run.checkpointsFolder()})
        for (const fs::path& entry : entriesOf(folder))
            if (isPartial(entry))
                removeQuietly(entry);
    for (const auto& [sampled, folder] : run.sampleFolders())
        if (sampled > step)
            removeQuietly(folder);

    std::vector<fs::path> movedAside;
    for (const auto& [saved, folder] : run.checkpoints())
        if (saved > step)
            movedAside.push_back(moveAside(run, folder));
    return movedAside;
}

fs::path moveAside(const RunFolder& run, const fs::path& checkpoint) {
    createFolder(run.asideFolder());
    const fs::path aside = unusedName(run.asideFolder() / checkpoint.filename());
    renameDurably(checkpoint, aside);
    return withRealPaths(aside);
}

LockedRun::LockedRun(const fs::path& root, Kind kind)
    : m_kind(kind), m_madeFolder(!isFolder(resolvePath(root))), m_pinned(pinFolder({resolvePath(root)}, kind)),
      m_folder{m_pinned->path()}, m_lock(acquireLock(m_folder, kind)) {}

LockedRun::~LockedRun() {
    if (m_kind == Kind::Existing || (!m_metrics.steps().empty() && m_metrics.steps().back().step > m_firstStep))
        return;
    removeFilesOfStart(m_folder);
    std::error_code ignored;
    if (m_madeFolder)
        fs::remove(place().root, ignored);
}

std::vector<fs::path> LockedRun::begin(RunFiles files, int64_t stepsDone) {
    m_files = std::move(files);
    m_firstStep = stepsDone;
    std::vector<fs::path> movedAside = rewindRun(m_folder, stepsDone);
    writeFiles();
    return movedAside;
}

void LockedRun::adopt(RunFiles files) {
    m_files = std::move(files);
    m_kind = Kind::Existing;
    syncFolder(m_folder.checkpointsFolder());
    writeFiles();
    syncFolder(m_folder.root / "..");
}

bool LockedRun::wasRenamed() {
    const fs::path now = m_pinned->place();
    return std::exchange(m_knownPath, now) != now;
}

void LockedRun::endAt(int64_t step) {
    m_files.record.totalSteps = step;
    m_folder.writeRecord(m_files.record);
}

void LockedRun::amendRecipe(const std::function<void(Recipe&)>& change) {
    RecipeDraft draft;
    draft.addFile(m_folder.recipe());
    Recipe stored = draft.layOver(m_files.recipe);
    change(stored);
    requireTrainable(stored);
    writeDurably(m_folder.recipe(), toStoredYaml(stored));
    change(m_files.recipe);
}

void LockedRun::writeFiles() {
    removeQuietly(m_folder.remoteLink()); // A mirror that trains here is no longer one.
    if (!m_name.empty())
        m_folder.rename(m_name);
    m_folder.writeData(m_files.dataset);
    m_folder.writeRecord(m_files.record);
    m_metrics.startFile(m_folder.metrics());
    writeDurably(m_folder.recipe(), toStoredYaml(m_files.recipe)); // Last, because it makes the folder a run.
    if (m_kind == Kind::New)
        syncFolder(m_folder.root / "..");
    if (m_firstStep < m_files.record.totalSteps) // A finished run stays as it is.
        m_tensorBoard.start(m_folder, m_metrics, m_files.dataset.heldOutCount() > 0);
    m_lock->publishPhase(Holder::Phase::Training);
}

void LockedRun::moveInto(const fs::path& parent) {
    RunRecord record = m_files.record;
    if (const auto saved = m_folder.checkpoints(); !saved.empty())
        record.parent = Parent{record.id, saved.rbegin()->first, place().checkpoint(saved.rbegin()->first)};
    record.id = randomId();
    record.startedAt = secondsSince1970();

    LockedRun fork(place().continuationIn(parent).root, Kind::New);
    if (isFile(m_folder.nameFile()))
        fork.setName(m_folder.name());
    fork.begin({record, m_files.recipe, m_files.dataset}, m_firstStep);
    m_metrics.startFile(fork.m_folder.metrics());
    std::error_code ignored;
    fs::copy(m_folder.targetsFolder(), fork.m_folder.targetsFolder(), ignored);
    if (const auto samples = m_folder.sampleFolders();
        !samples.empty() && fs::create_directory(fork.m_folder.samplesFolder(), ignored))
        fs::copy(samples.rbegin()->second, fork.m_folder.samplesFolder() / samples.rbegin()->second.filename(),
                 ignored);

    m_files.record = record;
    std::swap(m_pinned, fork.m_pinned);
    std::swap(m_folder, fork.m_folder);
    std::swap(m_knownPath, fork.m_knownPath);
    std::swap(m_lock, fork.m_lock);
    m_kind = fork.m_kind = Kind::Existing;
    m_tensorBoard.start(m_folder, m_metrics, m_files.dataset.heldOutCount() > 0);
}

} // namespace burnish
