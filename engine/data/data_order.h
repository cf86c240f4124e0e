#pragma once

#include "data/epoch.h"

namespace burnish {

// An epoch and an offset into it. Checkpoints save it, so a resume with another batch size repeats and skips nothing.
struct Position {
    int64_t epoch = 0;
    int64_t index = 0;

    bool operator==(const Position&) const = default;
};

// Rounds up. A batch may mix buckets, so only an epoch's last batch is short.
int64_t stepsFor(int64_t items, int64_t batchSize);
// The total steps of a run that has reached `position` after `stepsDone`.
int64_t plannedSteps(const Recipe& recipe, int64_t itemsPerEpoch, int64_t stepsDone = 0, Position position = {});

// Yields the images of each batch. An epoch's shuffle is a pure function of the seed and the epoch.
class DataOrder {
public:
    struct Slice {
        std::vector<SizedImage> items; // With regularisation images, they are the second half.
        Position next;
    };

    DataOrder(const Dataset& dataset, const Recipe& recipe);

    int64_t itemsPerEpoch() const { return m_epoch.size(); }
    // A hash of everything that decides the shuffle.
    std::string fingerprint() const;

    // Up to `count` items, each with a regularisation image at its resolution; fewer at the end of an epoch.
    Slice take(Position position, int64_t count);

private:
    size_t regularisationImageFor(Position position);
    void shuffleFor(int64_t epoch);
    void groupByBucket();
    Size bucketOf(size_t item) const { return m_epoch.images()[item].bucket; }

    const Dataset& m_dataset;
    Buckets m_buckets;
    Epoch m_epoch;
    int64_t m_seed;
    std::vector<size_t> m_shuffled; // Indexes into the epoch's images.
    int64_t m_shuffledEpoch = -1;

    // Regularisation images cycle independently of epochs.
    std::vector<size_t> m_regularisationItems;
    std::vector<size_t> m_regularisationShuffled;
    int64_t m_regularisationCycle = -1;
};

} // namespace burnish
