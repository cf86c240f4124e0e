#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace burnish {

// How far a run has come through its data. It is saved, so a later batch size neither repeats nor skips a picture.
struct Position {
    int64_t epoch = 0;
    int64_t place = 0;

    bool operator==(const Position&) const = default;
};

// Each epoch's order is a pure function of the seed and the epoch.
class DataOrder {
public:
    struct Slice {
        std::vector<size_t> items;
        Position next;
    };

    DataOrder(std::vector<size_t> epochItems, int64_t seed);

    // Up to `count` items; fewer at the end of an epoch.
    Slice take(Position position, int64_t count);

private:
    void shuffleFor(int64_t epoch);

    std::vector<size_t> m_items;
    int64_t m_seed;
    std::vector<size_t> m_shuffled;
    int64_t m_shuffledEpoch = -1;
};

} // namespace burnish
