#pragma once

#include "ui/data/image_list_model.h"
#include "ui/delayed_call.h"

#include <QButtonGroup>
#include <QWidget>

class QLineEdit;

namespace burnish {

// A chip with a count for each filter, one for the problems, and the search.
class FilterBar : public QWidget {
    Q_OBJECT

public:
    FilterBar(const DatasetDocument& dataset, ImageListModel& model);

    void searchForTag(const QString& tag);
    void showCounts();
    ImageFilter filter() const;

signals:
    void changed();
    void chipClicked();

private:
    void apply();

    const DatasetDocument& m_data;
    ImageListModel& m_model;
    QButtonGroup m_chips;
    QLineEdit* m_search;
    DelayedCall m_debounce{150, [this] { apply(); }};
};

} // namespace burnish
