#pragma once

#include "train/events.h"

#include <algorithm>

namespace burnish {

// The order in which the window lists a run's sample slots: the user's own prompts, then scenes, then captions.
class SlotOrder {
public:
    // The row that the run's next slot takes.
    int rowFor(const SampleSlot& slot) const {
        return static_cast<int>(std::ranges::upper_bound(m_rows, rankOf(slot), {}, &Row::rank) - m_rows.begin());
    }
    void add(const SampleSlot& slot) { m_rows.insert(m_rows.begin() + rowFor(slot), {rankOf(slot), m_rows.size()}); }

    size_t slotOf(int row) const { return m_rows.at(row).slot; }
    int rowOf(size_t slot) const {
        return static_cast<int>(std::ranges::find(m_rows, slot, &Row::slot) - m_rows.begin());
    }

private:
    struct Row {
        int rank = 0;
        size_t slot = 0;
    };

    static int rankOf(const SampleSlot& slot) { return (slot.isOwn ? 0 : 1) + (slot.target ? 1 : 0); }

    std::vector<Row> m_rows;
};

} // namespace burnish
