#include "ui/charts/interactive_step_plot.h"

#include "ui/charts/chart_text.h"
#include "ui/qt_conversions.h"

namespace burnish {

InteractiveStepPlot::InteractiveStepPlot(RunChartsModel& chartState, Metric metric)
    : StepPlot(chartState, metric, ChartText::of(metric).emptyText) {
    setFocusPolicy(Qt::StrongFocus);
}

void InteractiveStepPlot::mousePressEvent(QMouseEvent* event) {
    if (event->button() == Qt::LeftButton || event->button() == Qt::MiddleButton)
        m_drag = Drag{event->position().x(), chartState().view(),
                      event->button() == Qt::MiddleButton || event->modifiers().testFlag(Qt::ShiftModifier)};
}

Span InteractiveStepPlot::selectionTo(double pixel) const {
    return {xAxis->pixelToCoord(std::min(m_drag->startPixel, pixel)),
            xAxis->pixelToCoord(std::max(m_drag->startPixel, pixel))};
}

void InteractiveStepPlot::mouseMoveEvent(QMouseEvent* event) {
    const double pixel = event->position().x();
    if (m_drag)
        m_drag->hasMoved |= std::abs(pixel - m_drag->startPixel) > 4;
    if (m_drag && m_drag->hasMoved && m_drag->pans) {
        const double shift = (m_drag->startPixel - pixel) * xAxis->range().size() / axisRect()->width();
        chartState().zoomTo({m_drag->startView.from + shift, m_drag->startView.to + shift});
        return;
    }
    if (m_drag && m_drag->hasMoved)
        setSelection(selectionTo(pixel));

    const Mark* mark = markAt(event->position());
    setCursor(mark != nullptr ? Qt::PointingHandCursor : Qt::ArrowCursor);
    setToolTip(mark != nullptr ? plainTooltip(describe(*mark)) : QString());
    chartState().setCursor(mark != nullptr ? chartState().xOf(chartState().run(), static_cast<double>(mark->step))
                                           : xAxis->pixelToCoord(pixel));
}

void InteractiveStepPlot::mouseReleaseEvent(QMouseEvent* event) {
    if (!m_drag)
        return;
    setSelection(std::nullopt);
    if (m_drag->hasMoved) {
        if (!m_drag->pans)
            chartState().zoomTo(selectionTo(event->position().x()));
    } else if (const Mark* mark = markAt(event->position())) {
        choose(*mark);
    } else if (event->button() == Qt::LeftButton) {
        chartState().setCursor(xAxis->pixelToCoord(event->position().x()));
        chartState().setReference(chartState().reference() ? std::nullopt : chartState().cursor());
    }
    m_drag.reset();
}

void InteractiveStepPlot::mouseDoubleClickEvent(QMouseEvent*) {
    chartState().setReference(std::nullopt);
    chartState().resetZoom();
}

// Without Ctrl the wheel belongs to the page, which may scroll.
void InteractiveStepPlot::wheelEvent(QWheelEvent* event) {
    event->setAccepted(event->modifiers().testFlag(Qt::ControlModifier));
    if (event->isAccepted())
        zoomBy(std::pow(0.8, event->angleDelta().y() / 120.0), xAxis->pixelToCoord(event->position().x()));
}

void InteractiveStepPlot::leaveEvent(QEvent*) {
    chartState().setCursor(std::nullopt);
}

void InteractiveStepPlot::keyPressEvent(QKeyEvent* event) {
    const Span view = chartState().view();
    const double x = chartState().cursor().value_or(std::clamp(
        chartState().xOf(chartState().run(), static_cast<double>(chartState().run().lastStep())), view.from, view.to));
    const double sign = event->key() == Qt::Key_Left ? -1 : 1;
    switch (event->key()) {
    case Qt::Key_Left:
    case Qt::Key_Right:
        if (event->modifiers().testFlag(Qt::ShiftModifier))
            chartState().zoomTo({view.from + sign * view.size() / 10, view.to + sign * view.size() / 10});
        else
            moveCursor(x + sign * std::max(view.size() / 100, chartState().settings().byTime ? 0.0 : 1.0));
        break;
    case Qt::Key_Plus:
    case Qt::Key_Equal:
    case Qt::Key_Minus:
        zoomBy(event->key() == Qt::Key_Minus ? 2 : 0.5, x);
        break;
    case Qt::Key_0:
        chartState().resetZoom();
        break;
    case Qt::Key_Space:
        chartState().setReference(chartState().reference() ? std::nullopt : std::optional(x));
        break;
    case Qt::Key_Escape:
        chartState().setReference(std::nullopt);
        chartState().setCursor(std::nullopt);
        break;
    case Qt::Key_PageUp:
    case Qt::Key_PageDown:
        jumpToMark(event->key() == Qt::Key_PageDown);
        break;
    case Qt::Key_Return:
    case Qt::Key_Enter:
        if (m_mark)
            choose(*m_mark);
        break;
    default:
        event->ignore();
    }
}

void InteractiveStepPlot::zoomBy(double factor, double around) {
    const Span view = chartState().view();
    chartState().zoomTo({std::lerp(around, view.from, factor), std::lerp(around, view.to, factor)});
}

// Pans to keep the cursor in view.
void InteractiveStepPlot::moveCursor(double x) {
    m_mark.reset();
    chartState().setCursor(x);
    const Span view = chartState().view();
    if (const double beyond = x - std::clamp(x, view.from, view.to); beyond != 0)
        chartState().zoomTo({view.from + beyond, view.to + beyond});
}

void InteractiveStepPlot::jumpToMark(bool forwards) {
    const std::set<Mark>& marks = chartState().run().marks();
    if (marks.empty())
        return;
    auto next = forwards ? marks.begin() : marks.end();
    if (const std::optional<double> cursor = chartState().cursor()) {
        const int64_t step = std::llround(chartState().stepOf(chartState().run(), *cursor));
        const Mark here =
            m_mark && m_mark->step == step ? *m_mark : Mark{step, forwards ? Mark::Kind::Finding : Mark::Kind::Samples};
        next = forwards ? marks.upper_bound(here) : marks.lower_bound(here);
    }
    if (next == (forwards ? marks.end() : marks.begin()))
        return;
    const Mark mark = *(forwards ? next : std::prev(next));
    moveCursor(chartState().xOf(chartState().run(), static_cast<double>(mark.step)));
    m_mark = mark;
    QToolTip::showText(mapToGlobal(markRect(mark).center().toPoint()), plainTooltip(describe(mark)), this);
}

void InteractiveStepPlot::choose(const Mark& mark) {
    if (mark.kind == Mark::Kind::Finding)
        QToolTip::showText(mapToGlobal(markRect(mark).center().toPoint()), plainTooltip(describe(mark)), this);
    emit chartState().markChosen(Mark(mark));
}

} // namespace burnish
