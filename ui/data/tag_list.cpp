#include "ui/data/tag_list.h"

#include "core/text.h"
#include "data/dataset_report.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/tables.h"

#include <ranges>

namespace burnish {

TagList::TagList(const DatasetDocument& dataset) : m_data(dataset) {
    QTreeView* table = sortableTable(m_rows, {tr("Tag"), tr("Images")}, "tags");
    setLayout(column({table}));
    connect(table, &QTreeView::clicked, this,
            [this](const QModelIndex& index) { emit chosen(index.siblingAtColumn(0).data().toString()); });
    for (const auto signal : {&DatasetDocument::closed, &DatasetDocument::scanned, &DatasetDocument::edited})
        connect(&dataset, signal, this, &TagList::recount);
}

void TagList::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    recount();
}

void TagList::recount() {
    static constexpr int maxShown = 2000;
    if (!isVisible())
        return;
    const auto texts = std::make_shared<std::vector<std::string>>();
    for (const DatasetImage& image : m_data.images())
        if (!image.leftOut)
            texts->push_back(join(image.captions(), "\n"));
    m_counting.start([texts](const auto&) { return countTags(*texts); },
                     [this](const std::vector<std::pair<std::string, int64_t>>& tags) {
                         m_rows.setRowCount(0);
                         for (const auto& [tag, count] : tags | std::views::take(maxShown))
                             m_rows.appendRow({cell(toQt(tag)), cell(QString("%L1").arg(count), qlonglong{count})});
                     });
}

} // namespace burnish
