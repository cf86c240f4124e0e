#pragma once

#include "ui/charts/step_plot.h"

namespace burnish {

// Adds mouse and keyboard control to a StepPlot: the cursor, the reference point, the zoom and the marks.
class InteractiveStepPlot : public StepPlot {
    Q_OBJECT

public:
    InteractiveStepPlot(RunChartsModel& chartState, Metric metric);

protected:
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void leaveEvent(QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    struct Drag {
        double startPixel = 0;
        Span startView;
        bool pans = false;
        bool hasMoved = false;
    };

    Span selectionTo(double pixel) const;
    void zoomBy(double factor, double around);
    void moveCursor(double x);
    void jumpToMark(bool forwards);
    void choose(const Mark& mark);

    std::optional<Drag> m_drag;
    std::optional<Mark> m_mark; // The one selected with Page Up or Page Down.
};

} // namespace burnish
