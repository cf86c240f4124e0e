#include "runs/samples.h"

#include "core/error.h"

#include <algorithm>
#include <ranges>

namespace burnish {

std::vector<SavedSample> readSamples(const RunFolder& run, int64_t step, size_t firstSlot, size_t slotLimit) {
    std::vector<SavedSample> samples;
    for (size_t slot = firstSlot; slot < slotLimit && isFile(run.sample(step, slot)); ++slot) {
        try {
            samples.push_back({step, slot, readPicture(run.sample(step, slot))});
        } catch (const Error&) {
            break;
        }
    }
    return samples;
}

std::vector<SavedSample> newestSamples(const RunFolder& run) {
    std::vector<SavedSample> newest;
    const auto folders = run.sampleFolders();
    for (const int64_t step : folders | std::views::keys | std::views::reverse | std::views::take(2))
        std::ranges::move(readSamples(run, step, newest.size()), std::back_inserter(newest));
    return newest;
}

} // namespace burnish
