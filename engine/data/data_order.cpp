#include "data/data_order.h"

#include "core/hash.h"
#include "core/rng_key.h"
#include "core/text.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <utility>

namespace burnish {
namespace {

// Fisher-Yates, because std::shuffle differs between standard libraries.
std::vector<size_t> shuffled(std::vector<size_t> items, RngKey rng, Purpose purpose) {
    for (rng.index = 1; rng.index < std::ssize(items); ++rng.index)
        std::swap(items[rng.index], items[rng.bits(purpose) % (rng.index + 1)]);
    return items;
}

} // namespace

int64_t stepsFor(int64_t items, int64_t batchSize) {
    return (items + batchSize - 1) / batchSize;
}

int64_t plannedSteps(const Recipe& recipe, int64_t itemsPerEpoch, int64_t stepsDone, Position position) {
    if (recipe.epochs == 0)
        return recipe.steps;
    return stepsDone + stepsFor(itemsPerEpoch - position.index, recipe.batchSize) +
           (recipe.epochs - position.epoch - 1) * stepsFor(itemsPerEpoch, recipe.batchSize);
}

DataOrder::DataOrder(const Dataset& dataset, const Recipe& recipe)
    : m_dataset(dataset), m_buckets(recipe), m_epoch(dataset, recipe), m_seed(recipe.seed) {
    for (size_t index = 0; index < dataset.images.size(); ++index)
        if (const DatasetImage& image = dataset.images[index]; image.imageSettings.isRegularisation && !image.leftOut)
            m_regularisationItems.insert(m_regularisationItems.end(), image.imageSettings.repeats, index);
}

std::string DataOrder::fingerprint() const {
    std::map<Size, size_t> numbers; // Only which images share a bucket matters.
    Hasher hasher;
    hasher.add(toText(m_seed));
    for (const size_t item : m_epoch.items(0))
        hasher.add(concat(" ", m_epoch.images()[item].image, ":",
                          numbers.try_emplace(bucketOf(item), numbers.size()).first->second));
    for (const double repeats : m_epoch.repeats())
        if (repeats != std::floor(repeats))
            hasher.add(" " + formatFixed(repeats, 6));
    return hasher.hex();
}

DataOrder::Slice DataOrder::take(Position position, int64_t count) {
    if (position.epoch != m_shuffledEpoch)
        shuffleFor(position.epoch);
    const int64_t end = std::min(position.index + count, m_epoch.size());
    Slice slice{.next = end == m_epoch.size() ? Position{position.epoch + 1, 0} : Position{position.epoch, end}};
    for (int64_t index = position.index; index < end; ++index)
        slice.items.push_back(m_epoch.images()[m_shuffled[index]]);
    for (size_t partner = 0; position.index < end && !m_regularisationItems.empty(); ++position.index, ++partner) {
        const size_t image = regularisationImageFor(position);
        const int64_t resolution = slice.items[partner].resolution;
        slice.items.push_back({image, resolution, m_buckets.of(m_dataset.images[image].info.size, resolution)});
    }
    return slice;
}

size_t DataOrder::regularisationImageFor(Position position) {
    const auto [cycle, index] =
        std::div(position.epoch * m_epoch.size() + position.index, std::ssize(m_regularisationItems));
    if (std::exchange(m_regularisationCycle, cycle) != cycle)
        m_regularisationShuffled = shuffled(m_regularisationItems, {m_seed, cycle}, Purpose::RegularisationImage);
    return m_regularisationShuffled[index];
}

void DataOrder::shuffleFor(int64_t epoch) {
    const RngKey rng{m_seed, epoch};
    m_shuffled = shuffled(m_epoch.items(rng.uniform(Purpose::ShareRounding)), rng, Purpose::Order);
    m_shuffledEpoch = epoch;
    if (std::ranges::any_of(m_shuffled, [&](size_t item) { return bucketOf(item) != bucketOf(0); }))
        groupByBucket();
}

// Images of one bucket share a forward pass, so they are grouped into short runs with no image twice. A random rotation
// then gives every image the same chance of the epoch's short batch, where it weighs more.
void DataOrder::groupByBucket() {
    constexpr size_t maxRunLength = 8;
    std::vector<std::vector<size_t>> runs;
    std::map<Size, size_t> openRuns;
    for (const size_t item : m_shuffled) {
        size_t& open = openRuns.try_emplace(bucketOf(item), runs.size()).first->second;
        if (open == runs.size() || runs[open].size() == maxRunLength || std::ranges::count(runs[open], item) > 0) {
            open = runs.size();
            runs.emplace_back();
        }
        runs[open].push_back(item);
    }
    size_t index = RngKey{m_seed, m_shuffledEpoch}.bits(Purpose::OrderStart) % m_shuffled.size();
    for (const std::vector<size_t>& run : runs)
        for (const size_t item : run)
            m_shuffled[index++ % m_shuffled.size()] = item;
}

} // namespace burnish
