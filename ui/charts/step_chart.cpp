#include "ui/charts/step_chart.h"

#include "ui/charts/chart_words.h"
#include "ui/conversions.h"

namespace burnish {

StepChart::StepChart(ChartBoard& board, Measure measure)
    : StepPlot(board, measure, absenceOf(measure)), m_board(&board) {
    setAccessibleName(titleOf(measure));
    setAccessibleDescription(hintOf(measure));
    setFocusPolicy(Qt::StrongFocus);
}

void StepChart::mousePressEvent(QMouseEvent* event) {
    if (event->button() == Qt::LeftButton || event->button() == Qt::MiddleButton)
        m_drag = Drag{event->position().x(), m_board->view(),
                      event->button() == Qt::MiddleButton || event->modifiers().testFlag(Qt::ShiftModifier)};
}

Span StepChart::selectionTo(double pixel) const {
    return {xAxis->pixelToCoord(std::min(m_drag->startPixel, pixel)),
            xAxis->pixelToCoord(std::max(m_drag->startPixel, pixel))};
}

void StepChart::mouseMoveEvent(QMouseEvent* event) {
    const double pixel = event->position().x();
    if (m_drag)
        m_drag->hasMoved |= std::abs(pixel - m_drag->startPixel) > 4;
    if (m_drag && m_drag->hasMoved && m_drag->pans) {
        const double shift = (m_drag->startPixel - pixel) * xAxis->range().size() / axisRect()->width();
        m_board->zoomTo({m_drag->startView.from + shift, m_drag->startView.to + shift});
        return;
    }
    if (m_drag && m_drag->hasMoved)
        setSelection(selectionTo(pixel));

    const Mark* mark = markAt(event->position());
    setCursor(mark != nullptr ? Qt::PointingHandCursor : Qt::ArrowCursor);
    setToolTip(mark != nullptr ? plainTooltip(describe(*mark)) : QString());
    m_board->setCursor(mark != nullptr ? m_board->xOf(m_board->run(), static_cast<double>(mark->step))
                                       : xAxis->pixelToCoord(pixel));
}

void StepChart::mouseReleaseEvent(QMouseEvent* event) {
    if (!m_drag)
        return;
    setSelection(std::nullopt);
    if (m_drag->hasMoved) {
        if (!m_drag->pans)
            m_board->zoomTo(selectionTo(event->position().x()));
    } else if (const Mark* mark = markAt(event->position())) {
        choose(*mark);
    } else if (event->button() == Qt::LeftButton) {
        m_board->setCursor(xAxis->pixelToCoord(event->position().x()));
        m_board->setReference(m_board->reference() ? std::nullopt : m_board->cursor());
    }
    m_drag.reset();
}

void StepChart::mouseDoubleClickEvent(QMouseEvent*) {
    m_board->setReference(std::nullopt);
    m_board->resetZoom();
}

// Without Ctrl the wheel belongs to the page, which may scroll.
void StepChart::wheelEvent(QWheelEvent* event) {
    event->setAccepted(event->modifiers().testFlag(Qt::ControlModifier));
    if (event->isAccepted())
        zoomBy(std::pow(0.8, event->angleDelta().y() / 120.0), xAxis->pixelToCoord(event->position().x()));
}

void StepChart::leaveEvent(QEvent*) {
    m_board->setCursor(std::nullopt);
}

void StepChart::keyPressEvent(QKeyEvent* event) {
    const Span view = m_board->view();
    const double x = m_board->cursor().value_or(
        std::clamp(m_board->xOf(m_board->run(), static_cast<double>(m_board->run().lastStep())), view.from, view.to));
    const double sign = event->key() == Qt::Key_Left ? -1 : 1;
    switch (event->key()) {
    case Qt::Key_Left:
    case Qt::Key_Right:
        if (event->modifiers().testFlag(Qt::ShiftModifier))
            m_board->zoomTo({view.from + sign * view.size() / 10, view.to + sign * view.size() / 10});
        else
            moveCursor(x + sign * std::max(view.size() / 100, m_board->settings().byTime ? 0.0 : 1.0));
        break;
    case Qt::Key_Plus:
    case Qt::Key_Equal:
    case Qt::Key_Minus:
        zoomBy(event->key() == Qt::Key_Minus ? 2 : 0.5, x);
        break;
    case Qt::Key_0:
        m_board->resetZoom();
        break;
    case Qt::Key_Space:
        m_board->setReference(m_board->reference() ? std::nullopt : std::optional(x));
        break;
    case Qt::Key_Escape:
        m_board->setReference(std::nullopt);
        m_board->setCursor(std::nullopt);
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

void StepChart::zoomBy(double factor, double around) {
    const Span view = m_board->view();
    m_board->zoomTo({std::lerp(around, view.from, factor), std::lerp(around, view.to, factor)});
}

// The view follows it.
void StepChart::moveCursor(double x) {
    m_mark.reset();
    m_board->setCursor(x);
    const Span view = m_board->view();
    if (const double beyond = x - std::clamp(x, view.from, view.to); beyond != 0)
        m_board->zoomTo({view.from + beyond, view.to + beyond});
}

void StepChart::jumpToMark(bool forwards) {
    const std::set<Mark>& marks = m_board->run().marks();
    if (marks.empty())
        return;
    auto next = forwards ? marks.begin() : marks.end();
    if (const std::optional<double> cursor = m_board->cursor()) {
        const int64_t step = std::llround(m_board->stepOf(m_board->run(), *cursor));
        const Mark here =
            m_mark && m_mark->step == step ? *m_mark : Mark{step, forwards ? Mark::Kind::Finding : Mark::Kind::Samples};
        next = forwards ? marks.upper_bound(here) : marks.lower_bound(here);
    }
    if (next == (forwards ? marks.end() : marks.begin()))
        return;
    const Mark mark = *(forwards ? next : std::prev(next));
    moveCursor(m_board->xOf(m_board->run(), static_cast<double>(mark.step)));
    m_mark = mark;
    QToolTip::showText(mapToGlobal(placeOf(mark).center().toPoint()), plainTooltip(describe(mark)), this);
}

void StepChart::choose(const Mark& mark) {
    if (mark.kind == Mark::Kind::Finding)
        QToolTip::showText(mapToGlobal(placeOf(mark).center().toPoint()), plainTooltip(describe(mark)), this);
    emit m_board->markChosen(Mark(mark));
}

} // namespace burnish
