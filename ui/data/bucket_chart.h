#pragma once

#include "core/image.h"

#include <QWidget>

class QCPBars;
class QCustomPlot;

namespace burnish {

// A bar for each bucket, in the order given.
class BucketChart : public QWidget {
    Q_OBJECT

public:
    BucketChart();

    void showCounts(const std::vector<std::pair<Size, int64_t>>& counts);

private:
    QCustomPlot* m_plot;
    QCPBars* m_bars;
};

} // namespace burnish
