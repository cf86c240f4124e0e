#pragma once

#include "ui/data/tag_counts.h"

#include <QStandardItemModel>
#include <QWidget>

namespace burnish {

// The commonest tags, with how many images have each.
class TagList : public QWidget {
    Q_OBJECT

public:
    explicit TagList(TagCounts& counts);

signals:
    void chosen(const QString& tag);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void showTags();

    TagCounts& m_counts;
    QStandardItemModel m_rows;
};

} // namespace burnish
