#pragma once

#include "ui/charts/chart_board.h"
#include "ui/delayed_call.h"

#include <qcustomplot.h>

namespace burnish {

// Plots one metric by step, with the cursor and the marks. It replots only while visible.
class StepPlot : public QCustomPlot {
    Q_OBJECT

public:
    // `emptyText` shows while there is no line.
    StepPlot(ChartBoard& board, Measure measure, QString emptyText);

    // Where the mark is drawn, under the x axis.
    QRectF placeOf(const Mark& mark) const;
    // Null if there is none.
    const Mark* markAt(QPointF point) const;
    // The shaded range of a zoom drag.
    void setSelection(std::optional<Span> selection);

    // At the image's device pixel ratio, without the cursor.
    void drawOn(QImage& image, QPoint corner);

protected:
    ChartBoard& board() const { return *m_board; }
    void paintEvent(QPaintEvent* event) override;

private:
    void refresh();
    void paintAnnotations(QPainter& painter) const;
    void paintFaults(QPainter& painter) const;
    void paintMarks(QPainter& painter) const;
    void paintCursor(QPainter& painter) const;

    ChartBoard* m_board;
    Measure m_measure;
    QString m_emptyText;
    std::optional<Span> m_selection;
    DelayedCall m_catchUp{1000, [this] { refresh(); }};
};

} // namespace burnish
