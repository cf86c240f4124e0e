#include "ui/data/tag_counts.h"

#include "core/text.h"
#include "data/dataset_report.h"

namespace burnish {

TagCounts::TagCounts(const DatasetDocument& dataset) : m_data(dataset) {
    for (const auto signal : {&DatasetDocument::closed, &DatasetDocument::scanned, &DatasetDocument::edited})
        connect(&dataset, signal, this, [this] {
            m_isOutdated = true;
            emit outdated();
        });
}

void TagCounts::refresh() {
    if (!std::exchange(m_isOutdated, false))
        return;
    const auto texts = std::make_shared<std::vector<std::string>>();
    for (const DatasetImage& image : m_data.images())
        if (!image.leftOut)
            texts->push_back(join(image.captions(), "\n"));
    m_counting.start([texts](const auto&) { return countTags(*texts); },
                     [this](const std::vector<std::pair<std::string, int64_t>>& tags) {
                         m_tags = tags;
                         emit counted();
                     });
}

} // namespace burnish
