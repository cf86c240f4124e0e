#include "data/data_order.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/rng_key.h"
#include "core/text.h"

#include <algorithm>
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

DataOrder::DataOrder(const Dataset& dataset, const Buckets& buckets, int64_t seed) : m_seed(seed) {
    constexpr int64_t maxItems = 100'000'000;
    if (dataset.itemsPerEpoch() > maxItems)
        throw badInput(
            concat("With its repeats, an epoch has more than the limit of ", counted(maxItems, "image"), "."),
            "Lower `repeats`.");
    for (const DatasetImage& image : dataset.images) {
        m_items.insert(m_items.end(), image.repeatsPerEpoch(), m_buckets.size());
        if (image.imageSettings.isRegularisation && !image.leftOut)
            m_regularisationItems.insert(m_regularisationItems.end(), image.imageSettings.repeats, m_buckets.size());
        m_buckets.push_back(buckets.of(image.info.size));
    }
}

std::string DataOrder::fingerprint() const {
    std::map<Size, size_t> numbers; // Only which images share a bucket matters.
    Hasher hasher;
    hasher.add(toText(m_seed));
    for (const size_t item : m_items)
        hasher.add(concat(" ", item, ":", numbers.try_emplace(m_buckets[item], numbers.size()).first->second));
    return hasher.hex();
}

DataOrder::Slice DataOrder::take(Position position, int64_t count) {
    if (position.epoch != m_shuffledEpoch)
        shuffleFor(position.epoch);
    const int64_t end = std::min<int64_t>(position.index + count, std::ssize(m_items));
    Slice slice{{m_shuffled.begin() + position.index, m_shuffled.begin() + end},
                end == std::ssize(m_items) ? Position{position.epoch + 1, 0} : Position{position.epoch, end}};
    for (; position.index < end && !m_regularisationItems.empty(); ++position.index)
        slice.items.push_back(regularisationImageFor(position));
    return slice;
}

size_t DataOrder::regularisationImageFor(Position position) {
    const auto [cycle, index] =
        std::div(position.epoch * std::ssize(m_items) + position.index, std::ssize(m_regularisationItems));
    if (std::exchange(m_regularisationCycle, cycle) != cycle)
        m_regularisationShuffled = shuffled(m_regularisationItems, {m_seed, cycle}, Purpose::RegularisationImage);
    return m_regularisationShuffled[index];
}

void DataOrder::shuffleFor(int64_t epoch) {
    m_shuffled = shuffled(m_items, {m_seed, epoch}, Purpose::Order);
    m_shuffledEpoch = epoch;
    if (std::ranges::any_of(m_items, [&](size_t item) { return m_buckets[item] != m_buckets[m_items.front()]; }))
        groupByBucket();
}

// Images of one bucket share a forward pass, so they are grouped into short runs with no image twice. A random rotation
// then gives every image the same chance of the epoch's short batch, where it weighs more.
void DataOrder::groupByBucket() {
    constexpr size_t maxRunLength = 8;
    std::vector<std::vector<size_t>> runs;
    std::map<Size, size_t> openRuns;
    for (const size_t item : m_shuffled) {
        size_t& open = openRuns.try_emplace(m_buckets[item], runs.size()).first->second;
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
