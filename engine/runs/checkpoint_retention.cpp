#include "runs/checkpoint_retention.h"

#include "adapters/tensor_names.h"
#include "core/os_resources.h"
#include "formats/safetensors.h"
#include "recipe/embedding_token.h"
#include "runs/export_target.h"
#include "runs/metrics.h"

#include <algorithm>
#include <cmath>

namespace burnish {
namespace {

constexpr int64_t maxFullCheckpoints = 3;
constexpr int64_t maxAdapterCheckpoints = 100;

using CheckpointList = std::vector<const CheckpointSummary*>;

bool isProtected(const CheckpointSummary& checkpoint) {
    return checkpoint.best || checkpoint.notes != Notes();
}

// Format 1 chose a best checkpoint even without held-out images, and promised to keep it.
void protectBestOfFormat1(std::vector<CheckpointSummary>& checkpoints) {
    const bool areValidated =
        std::ranges::any_of(checkpoints, &std::optional<Validation>::has_value, &CheckpointSummary::validation);
    const auto lossOf = [&](const CheckpointSummary& each) -> double {
        if (each.format != 1 || (areValidated ? !each.validation : each.step < recentSteps))
            return INFINITY;
        return each.validation ? each.validation->loss : each.loss;
    };
    if (const auto best = std::ranges::min_element(checkpoints, {}, lossOf); best != checkpoints.end())
        best->best |= !best->holdsOut && std::isfinite(lossOf(*best));
}

// Half the drive's capacity in checkpoints, but at least three if that leaves room for another save.
int64_t fullCheckpointLimit(int64_t capacity) {
    return std::max(capacity / 2, std::clamp<int64_t>(capacity - 1, 1, maxFullCheckpoints));
}

void dropOldest(const CheckpointList& list, int64_t kept, std::vector<int64_t>& surplus) {
    for (int64_t index = 0; index < std::ssize(list) - kept; ++index)
        if (!isProtected(*list[index]))
            surplus.push_back(list[index]->step);
}

// Repeatedly drops the checkpoint whose removal leaves the smallest gap in steps.
void thinOut(CheckpointList list, int64_t kept, std::vector<int64_t>& surplus) {
    while (std::ssize(list) > kept) {
        std::optional<std::pair<int64_t, int64_t>> narrowest; // The gap, and the index.
        for (int64_t index = 0; index + 1 < std::ssize(list); ++index) {
            const std::pair gap(list[index + 1]->step - (index > 0 ? list[index - 1]->step : 0), index);
            if (!isProtected(*list[index]) && (!narrowest || gap < *narrowest))
                narrowest = gap;
        }
        if (!narrowest)
            return;
        surplus.push_back(list[narrowest->second]->step);
        list.erase(list.begin() + narrowest->second);
    }
}

// The exports written with this checkpoint, and none of the user's files.
std::vector<fs::path> exportsOf(const RunFolder& run, int64_t step) {
    const ExportTarget target{run.exportOf(step)};
    std::vector files{target.path};
    const SafetensorsFile weights(run.checkpoint(step) / weightsName);
    for (const auto& [name, entry] : weights.entries())
        if (isEmbeddingTensor(name) && isValidToken(tokenOf(name)))
            files.push_back(target.forEmbedding(tokenOf(name)).path);
    return files;
}

void removeUnlessInUse(const RunFolder& run, int64_t step) {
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

bool savesWithSamples(const SaveSettings& settings) {
    return settings.withSamples && settings.keep.value_or(0) == 0;
}

int64_t Retention::keptCount(int64_t saves, int64_t sampled, bool adaptersOnly) const {
    if (settings.keep)
        return *settings.keep > 0 ? std::min(saves, *settings.keep) : saves;
    if (adaptersOnly)
        return sampled + std::min(saves - sampled, maxAdapterCheckpoints);
    return std::min(sampled + std::min(saves - sampled, maxFullCheckpoints), fullCheckpointLimit(capacity));
}

std::vector<int64_t> surplusSteps(const std::vector<CheckpointSummary>& checkpoints, const Retention& retention) {
    const AutoNumber& keep = retention.settings.keep;
    std::vector<int64_t> surplus;
    if (keep == 0)
        return surplus;
    CheckpointList byAge;
    CheckpointList bySpread;
    for (const CheckpointSummary& checkpoint : checkpoints)
        if (checkpoint.isWhole() && !(checkpoint.hasSamples() && savesWithSamples(retention.settings)))
            (!keep && checkpoint.adaptersOnly ? bySpread : byAge).push_back(&checkpoint);
    dropOldest(byAge, keep.value_or(maxFullCheckpoints), surplus);
    thinOut(bySpread, maxAdapterCheckpoints, surplus);

    CheckpointList full;
    for (const CheckpointSummary& checkpoint : checkpoints)
        if (!keep && checkpoint.isWhole() && !checkpoint.adaptersOnly &&
            std::ranges::count(surplus, checkpoint.step) == 0)
            full.push_back(&checkpoint);
    thinOut(full, fullCheckpointLimit(retention.capacity), surplus);
    return surplus;
}

void prune(const RunFolder& run, const Manifest& newest, const SaveSettings& settings, Verifier& verifier) {
    const auto surplus = [&](Verifier* checking) {
        std::vector<CheckpointSummary> checkpoints = summariseRun(run, checking).checkpoints;
        std::erase_if(checkpoints, [&](const CheckpointSummary& each) {
            return each.step > newest.step || each.runId != newest.runId;
        });
        protectBestOfFormat1(checkpoints);
        const auto more = static_cast<int64_t>(freeDiskBytes(run.root) / newest.totalBytes());
        return surplusSteps(checkpoints, {settings, std::ssize(checkpoints) + more});
    };
    if (settings.keep == 0 || surplus(nullptr).empty())
        return; // A resumed run hashes its older checkpoints only once one has to go.
    for (const int64_t step : surplus(&verifier))
        removeUnlessInUse(run, step);
}

} // namespace burnish
