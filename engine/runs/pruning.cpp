#include "runs/pruning.h"

#include <algorithm>

namespace burnish {
namespace {

constexpr int64_t fullKept = 3;
constexpr int64_t adaptersKept = 100;

using Line = std::vector<const CheckpointSummary*>;

bool isSpared(const CheckpointSummary& checkpoint) {
    return checkpoint.best || checkpoint.notes != Notes();
}

void dropOldest(const Line& line, int64_t kept, std::vector<int64_t>& surplus) {
    for (int64_t index = 0; index < std::ssize(line) - kept; ++index)
        if (!isSpared(*line[index]))
            surplus.push_back(line[index]->step);
}

// Again and again, drops the one that leaves the smallest gap.
void thinOut(Line line, int64_t kept, std::vector<int64_t>& surplus) {
    while (std::ssize(line) > kept) {
        std::optional<std::pair<int64_t, int64_t>> narrowest; // The gap, and the index.
        for (int64_t index = 0; index + 1 < std::ssize(line); ++index) {
            const std::pair gap(line[index + 1]->step - (index > 0 ? line[index - 1]->step : 0), index);
            if (!isSpared(*line[index]) && (!narrowest || gap < *narrowest))
                narrowest = gap;
        }
        if (!narrowest)
            return;
        surplus.push_back(line[narrowest->second]->step);
        line.erase(line.begin() + narrowest->second);
    }
}

void removeUnlessWanted(const RunFolder& run, int64_t step) {
    const fs::path checkpoint = run.checkpoint(step);
    {
        File manifest(checkpoint / manifestName, File::Mode::Update);
        if (!manifest.tryLock() || readNotes(checkpoint) != Notes())
            return;
        renameDurably(checkpoint, partialOf(checkpoint)); // So that half a checkpoint is never seen.
    }
    removeQuietly(partialOf(checkpoint));
    for (const fs::path& file : entriesOf(run.exportsFolder())) // With those of any new words.
        if (file.filename().string().starts_with(run.exportOf(step).stem().string() + ".") &&
            file.extension() == ".safetensors")
            removeQuietly(file);
}

} // namespace

int64_t keptAtMost(const AutoNumber& keep, bool adaptersOnly) {
    return keep.value_or(adaptersOnly ? adaptersKept : fullKept);
}

std::vector<int64_t> surplusSteps(const std::vector<CheckpointSummary>& checkpoints, const AutoNumber& keep) {
    std::vector<int64_t> surplus;
    if (keep == 0)
        return surplus;
    Line byAge;
    Line bySpread;
    for (const CheckpointSummary& checkpoint : checkpoints)
        if (checkpoint.isWhole())
            (!keep && checkpoint.adaptersOnly ? bySpread : byAge).push_back(&checkpoint);
    dropOldest(byAge, keptAtMost(keep, false), surplus);
    thinOut(bySpread, adaptersKept, surplus);
    return surplus;
}

void prune(const RunFolder& run, int64_t newestStep, const AutoNumber& keep, Verifier& verifier) {
    const auto surplus = [&](Verifier* checking) {
        std::vector<CheckpointSummary> checkpoints = summariseRun(run, checking).checkpoints;
        std::erase_if(checkpoints, [&](const CheckpointSummary& each) { return each.step > newestStep; });
        return surplusSteps(checkpoints, keep);
    };
    if (keep == 0 || surplus(nullptr).empty())
        return; // Spares a resumed run the reading of every older checkpoint, until one has to go.
    for (const int64_t step : surplus(&verifier))
        removeUnlessWanted(run, step);
}

} // namespace burnish
