#include "ui/widgets/tables.h"

#include <QHeaderView>
#include <QSortFilterProxyModel>

namespace burnish {

QTreeView* sortableTable(QStandardItemModel& rows, const QStringList& headers, const QString& name) {
    rows.setHorizontalHeaderLabels(headers);
    auto* table = new QTreeView;
    auto* sorted = new QSortFilterProxyModel(table);
    sorted->setSourceModel(&rows);
    sorted->setSortRole(orderRole);
    sorted->setFilterCaseSensitivity(Qt::CaseInsensitive);
    table->setModel(sorted);
    table->setObjectName(name);
    table->setAccessibleName(headers.front());
    table->setRootIsDecorated(false);
    table->setUniformRowHeights(true);
    table->setEditTriggers(QTreeView::NoEditTriggers);
    table->setTextElideMode(Qt::ElideMiddle);
    table->header()->setStretchLastSection(false);
    table->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    table->header()->setSortIndicator(-1, Qt::DescendingOrder);
    table->setSortingEnabled(true);
    return table;
}

QStandardItem* cell(const QString& text, const QVariant& order) {
    auto* item = new QStandardItem(text);
    item->setData(order.isValid() ? order : text, orderRole);
    return item;
}

} // namespace burnish
