#pragma once

#include "data/buckets.h"
#include "data/dataset.h"

namespace burnish {

// How far a run has come through its data. It is saved, so a later batch size neither repeats nor skips an image.
struct Position {
    int64_t epoch = 0;
    int64_t place = 0;

    bool operator==(const Position&) const = default;
};

// A batch may mix buckets, so only an epoch's last is short.
int64_t stepsFor(int64_t items, int64_t batchSize);
// The length of a run that has come to `position` in `stepsDone`.
int64_t plannedSteps(const Recipe& recipe, int64_t itemsPerEpoch, int64_t stepsDone = 0, Position position = {});

// Each epoch's order is a pure function of the seed and the epoch.
class DataOrder {
public:
    struct Slice {
        std::vector<size_t>
            items; // Indexes of images. Where there are regularisation images, the second half is those.
        Position next;
    };

    DataOrder(const Dataset& dataset, const Buckets& buckets, int64_t seed);

    // Equal for as long as every epoch has the same order.
    std::string fingerprint() const;

    // Up to `count` items, and as many regularisation images; fewer at the end of an epoch.
    Slice take(Position position, int64_t count);

private:
    size_t regularisationImageFor(Position position);
    void shuffleFor(int64_t epoch);
    void gatherByBucket();

    std::vector<size_t> m_items;
    std::vector<Size> m_buckets; // Of each image.
    int64_t m_seed;
    std::vector<size_t> m_shuffled;
    int64_t m_shuffledEpoch = -1;

    // They go round at their own pace.
    std::vector<size_t> m_classItems;
    std::vector<size_t> m_classShuffled;
    int64_t m_classRound = -1;
};

} // namespace burnish
