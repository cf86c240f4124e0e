#include "ui/widgets/tables.h"

#include "ui/widgets/factories.h"

#include <QEvent>
#include <QHeaderView>
#include <QSortFilterProxyModel>
#include <QStyledItemDelegate>

namespace burnish {
namespace {

class CheckDelegate final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        QStyleOptionViewItem indented = option;
        indented.rect.adjust(index.data(indentRole).toInt(), 0, 0, 0);
        QStyledItemDelegate::paint(painter, indented, index);
    }

protected:
    bool editorEvent(QEvent* event, QAbstractItemModel* model, const QStyleOptionViewItem& option,
                     const QModelIndex& index) override {
        if (event->type() != QEvent::MouseButtonRelease)
            return QStyledItemDelegate::editorEvent(event, model, option, index);
        const bool checked = index.data(Qt::CheckStateRole).toInt() == Qt::Checked;
        return model->setData(index, checked ? Qt::Unchecked : Qt::Checked, Qt::CheckStateRole);
    }
};

} // namespace

QListView* checkList(QAbstractItemModel& rows, const QString& title, const QString& name) {
    auto* list = named(new QListView, name, title);
    list->setModel(&rows);
    list->setItemDelegate(new CheckDelegate(list));
    list->setEditTriggers(QListView::NoEditTriggers);
    list->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    list->setIconSize({10, 10});
    list->setMinimumHeight(52);
    setStyleClass(list, "ticks");
    return list;
}

QTreeView* sortableTable(QStandardItemModel& rows, const QStringList& headers, const QString& name) {
    rows.setHorizontalHeaderLabels(headers);
    auto* table = named(new QTreeView, name, headers.front());
    auto* sorted = new QSortFilterProxyModel(table);
    sorted->setSourceModel(&rows);
    sorted->setSortRole(orderRole);
    sorted->setFilterCaseSensitivity(Qt::CaseInsensitive);
    table->setModel(sorted);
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
