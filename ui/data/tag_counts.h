#pragma once

#include "ui/data/dataset_document.h"

namespace burnish {

// The dataset's tags, with how many images have each. They are counted in the background, and only when asked for.
class TagCounts : public QObject {
    Q_OBJECT

public:
    explicit TagCounts(const DatasetDocument& dataset);

    const std::vector<std::pair<std::string, int64_t>>& tags() const { return m_tags; } // The commonest first.
    void refresh(); // Does nothing unless captions have changed.

signals:
    void outdated();
    void counted();

private:
    const DatasetDocument& m_data;
    std::vector<std::pair<std::string, int64_t>> m_tags;
    bool m_isOutdated = true;
    BackgroundJob m_counting;
};

} // namespace burnish
