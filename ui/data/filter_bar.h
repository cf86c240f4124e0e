#pragma once

#include "ui/data/picture_model.h"

#include <QButtonGroup>
#include <QWidget>

class QLineEdit;

namespace burnish {

// A chip with a count for each filter, one for the problems, and the search.
class FilterBar : public QWidget {
    Q_OBJECT

public:
    FilterBar(const OpenDataset& dataset, PictureModel& model);

    void searchForTag(const QString& tag);
    void showCounts();
    bool showsProblems() const;

signals:
    void changed();

private:
    void apply();

    const OpenDataset& m_data;
    PictureModel& m_model;
    QButtonGroup m_chips;
    QLineEdit* m_search;
    QTimer m_typing;
};

} // namespace burnish
