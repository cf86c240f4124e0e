#pragma once

#include "ui/charts/run_charts_model.h"
#include "ui/delayed_call.h"

#include <qcustomplot.h>

namespace burnish {

// Plots one metric by step, with the cursor and the marks. It replots only while visible.
class StepPlot : public QCustomPlot {
    Q_OBJECT

public:
    // `emptyText` shows while there is no line.
    StepPlot(RunChartsModel& chartState, Metric metric, QString emptyText);

    // Where the mark is drawn, under the x axis.
    QRectF markRect(const Mark& mark) const;
    // Null if there is none.
    const Mark* markAt(QPointF point) const;
    // The shaded range of a zoom drag.
    void setSelection(std::optional<Span> selection);

    // At the image's device pixel ratio, without the cursor.
    void renderTo(QImage& image, QPoint corner);

protected:
    RunChartsModel& chartState() const { return *m_chartState; }
    void paintEvent(QPaintEvent* event) override;

private:
    void refresh();
    void paintAnnotations(QPainter& painter) const;
    void paintNonFinite(QPainter& painter) const;
    void paintMarks(QPainter& painter) const;
    void paintCursor(QPainter& painter) const;

    RunChartsModel* m_chartState;
    Metric m_metric;
    QString m_emptyText;
    std::optional<Span> m_selection;
    DelayedCall m_redraw{1000, [this] { refresh(); }};
};

} // namespace burnish
