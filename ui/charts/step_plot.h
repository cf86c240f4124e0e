#pragma once

#include "ui/charts/chart_board.h"

#include <qcustomplot.h>

namespace burnish {

// Draws one measure of a board, with its cursor and its marks. It draws only while it is shown.
class StepPlot : public QCustomPlot {
    Q_OBJECT

public:
    // `emptyText` shows while there is no line.
    StepPlot(ChartBoard& board, Measure measure, QString emptyText);

    // Where the mark is drawn, under the x axis.
    QRectF placeOf(const Mark& mark) const;
    // Null if there is none.
    const Mark* markAt(QPointF point) const;
    // A stretch of x that is being chosen, to be shaded.
    void setSelection(std::optional<Span> selection);

    // At the image's density, without the cursor.
    void drawOn(QImage& image, QPoint corner);

protected:
    ChartBoard& board() const { return *m_board; }
    void paintEvent(QPaintEvent* event) override;

private:
    void paintAnnotations(QPainter& painter) const;
    void paintFaults(QPainter& painter) const;
    void paintMarks(QPainter& painter) const;
    void paintCursor(QPainter& painter) const;

    ChartBoard* m_board;
    Measure m_measure;
    QString m_emptyText;
    std::optional<Span> m_selection;
    QTimer m_catchUp;
};

} // namespace burnish
