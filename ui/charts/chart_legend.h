#pragma once

#include "ui/charts/run_charts_model.h"

#include <QWidget>

namespace burnish {

// Each line's colour, name and value.
class ChartLegend : public QWidget {
    Q_OBJECT

public:
    ChartLegend();

    void showReadings(const std::vector<ChartReading>& readings);

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent*) override { fitHeight(); }

private:
    struct Entry {
        QPen pen;
        QString name;
        QString value;

        bool operator==(const Entry&) const = default;
    };

    int columns() const;
    void fitHeight();

    std::vector<Entry> m_entries;
};

} // namespace burnish
