#include "data/order.h"

#include "core/seeds.h"

#include <algorithm>

namespace burnish {

DataOrder::DataOrder(std::vector<size_t> epochItems, int64_t seed) : m_items(std::move(epochItems)), m_seed(seed) {}

DataOrder::Slice DataOrder::take(Position position, int64_t count) {
    if (position.epoch != m_shuffledEpoch)
        shuffleFor(position.epoch);
    const int64_t end = std::min<int64_t>(position.place + count, std::ssize(m_items));
    return {{m_shuffled.begin() + position.place, m_shuffled.begin() + end},
            end == std::ssize(m_items) ? Position{position.epoch + 1, 0} : Position{position.epoch, end}};
}

// Fisher and Yates by hand, because std::shuffle differs between standard libraries.
void DataOrder::shuffleFor(int64_t epoch) {
    m_shuffled = m_items;
    m_shuffledEpoch = epoch;
    for (int64_t place = 1; place < std::ssize(m_shuffled); ++place)
        std::swap(m_shuffled[place], m_shuffled[Draw{m_seed, epoch, place}.bits(Purpose::Order) % (place + 1)]);
}

} // namespace burnish
