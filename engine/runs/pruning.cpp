#include "runs/pruning.h"

#include "formats/safetensors.h"
#include "models/tensor_names.h"
#include "runs/export_place.h"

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

// What was left there with the checkpoint, and nothing that the user has put beside it.
std::vector<fs::path> exportsOf(const RunFolder& run, int64_t step) {
    const ExportPlace place{run.exportOf(step)};
    std::vector files{place.path};
    const SafetensorsFile weights(run.checkpoint(step) / weightsName);
    for (const auto& [name, entry] : weights.entries())
        if (isWordTensor(name) && isToken(tokenOf(name)))
            files.push_back(place.forWord(tokenOf(name)).path);
    return files;
}

void removeUnlessWanted(const RunFolder& run, int64_t step) {
    const std::vector<fs::path> exports = exportsOf(run, step);
    const fs::path checkpoint = run.checkpoint(step);
    {
        File manifest(checkpoint / manifestName, File::Mode::Update);
        if (!manifest.tryLock() || readNotes(checkpoint) != Notes())
            return;
        renameDurably(checkpoint, partialOf(checkpoint)); // So that half a checkpoint is never seen.
    }
    removeQuietly(partialOf(checkpoint));
    std::ranges::for_each(exports, removeQuietly);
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
