#pragma once

#include "ui/data/dataset_document.h"

#include <QStandardItemModel>
#include <QWidget>

namespace burnish {

// The commonest tags, with how many images have each.
class TagList : public QWidget {
    Q_OBJECT

public:
    explicit TagList(const DatasetDocument& dataset);

signals:
    void chosen(const QString& tag);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void recount();

    const DatasetDocument& m_data;
    QStandardItemModel m_rows;
    BackgroundJob m_counting;
};

} // namespace burnish
