#include "ui/data/tag_list.h"

#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/tables.h"

#include <ranges>

namespace burnish {

TagList::TagList(TagCounts& counts) : m_counts(counts) {
    QTreeView* table = sortableTable(m_rows, {tr("Tag"), tr("Images")}, "tags");
    setLayout(column({table}));
    connect(table, &QTreeView::clicked, this,
            [this](const QModelIndex& index) { emit chosen(index.siblingAtColumn(0).data().toString()); });
    connect(&counts, &TagCounts::counted, this, &TagList::showTags);
    connect(&counts, &TagCounts::outdated, this, [this] {
        if (isVisible())
            m_counts.refresh();
    });
}

void TagList::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    m_counts.refresh();
    showTags();
}

void TagList::showTags() {
    constexpr int maxShown = 2000;
    if (!isVisible())
        return;
    m_rows.setRowCount(0);
    for (const auto& [tag, count] : m_counts.tags() | std::views::take(maxShown))
        m_rows.appendRow({cell(toQt(tag)), cell(QString("%L1").arg(count), qlonglong{count})});
}

} // namespace burnish
