#pragma once

#include <QListView>
#include <QStandardItemModel>
#include <QTreeView>

namespace burnish {

inline constexpr int orderRole = Qt::UserRole;

// A flat table that sorts by any column, and is in its model's order until then. The first column takes the spare room.
QTreeView* sortableTable(QStandardItemModel& rows, const QStringList& headers, const QString& name);

inline constexpr int indentRole = Qt::UserRole + 1; // In pixels, for a row of a checkList.

// A list whose rows are checked by a click anywhere on them, or by the space bar.
QListView* checkList(QAbstractItemModel& rows, const QString& title, const QString& name);
// `order` is what it sorts by, and the text itself when there is none.
QStandardItem* cell(const QString& text, const QVariant& order = {});

} // namespace burnish
