#include "ui/charts/step_plot.h"

#include "ui/charts/chart_text.h"
#include "ui/charts/plot_lines.h"
#include "ui/theme.h"
#include "ui/widgets/plot_style.h"

namespace burnish {
namespace {

constexpr int markSide = 9;
constexpr int markMargin = 14;

void paintMark(QPainter& painter, Mark::Kind kind, const QRectF& box) {
    const QPointF middle = box.center();
    painter.setPen(Qt::NoPen);
    if (kind == Mark::Kind::Samples) {
        painter.setBrush(colour::disabled);
        painter.drawEllipse(middle, 2.5, 2.5);
    } else if (kind == Mark::Kind::Checkpoint) {
        painter.setBrush(colour::ink);
        painter.drawPolygon(QPolygonF{
            {middle.x(), box.top()}, {box.right(), middle.y()}, {middle.x(), box.bottom()}, {box.left(), middle.y()}});
    } else {
        painter.setBrush(colour::danger);
        painter.drawPolygon(QPolygonF{{middle.x(), box.top()}, box.bottomRight(), box.bottomLeft()});
    }
}

} // namespace

StepPlot::StepPlot(RunChartsModel& chartState, Metric metric, QString emptyText)
    : m_chartState(&chartState), m_metric(metric), m_emptyText(std::move(emptyText)) {
    applyPlotStyle(*this);
    setMinimumHeight(156);
    setPlottingHint(QCP::phFastPolylines);
    xAxis->setTickLabelPadding(markMargin + 2);
    axisRect()->setMinimumMargins({62, 18, 14, 0}); // The charts of a column then line up.
    yAxis->setNumberPrecision(4);

    // Replotting takes a core from training, so it is throttled, and staggered so that the charts never block together.
    m_redraw.setTimerType(Qt::PreciseTimer);
    m_redraw.setInterval(1000 + 130 * static_cast<int>(metric));
    connect(&chartState, &RunChartsModel::changed, this, &StepPlot::refresh);
    connect(&chartState, &RunChartsModel::pointsAdded, &m_redraw, &DelayedCall::startIfIdle);
    connect(&chartState, &RunChartsModel::cursorMoved, this, qOverload<>(&QWidget::update));
    connect(this, &QCustomPlot::beforeReplot, this, [this] { plotLines(*this, *m_chartState, m_metric); });
}

void StepPlot::refresh() {
    if (isVisible())
        replot(rpQueuedReplot);
}

QRectF StepPlot::markRect(const Mark& mark) const {
    const double x = xAxis->coordToPixel(m_chartState->xOf(m_chartState->run(), static_cast<double>(mark.step)));
    // Each kind has a height of its own, since they often share a step.
    const double y = axisRect()->bottom() + std::array{1.0, 11.0, -8.0}.at(static_cast<size_t>(mark.kind));
    return {x - markSide / 2.0, y - markSide / 2.0, markSide, markSide};
}

const Mark* StepPlot::markAt(QPointF point) const {
    const Mark* nearest = nullptr;
    double minDistance = markSide;
    for (const Mark& mark : m_chartState->run().marks()) {
        if (const double distance = QLineF(point, markRect(mark).center()).length(); distance < minDistance) {
            minDistance = distance;
            nearest = &mark;
        }
    }
    return nearest;
}

void StepPlot::setSelection(std::optional<Span> selection) {
    m_selection = selection;
    update();
}

void StepPlot::renderTo(QImage& image, QPoint corner) {
    QCPPainter painter(&image);
    painter.translate(corner);
    toPainter(&painter);
    paintAnnotations(painter);
}

// The cursor and the selection are painted over the plot's buffers, so they need no replot.
void StepPlot::paintEvent(QPaintEvent* event) {
    QCustomPlot::paintEvent(event);
    QPainter painter(this);
    if (hasFocus() && window()->testAttribute(Qt::WA_KeyboardFocusChange)) {
        painter.setPen(colour::accent);
        painter.drawRect(rect().adjusted(0, 0, -1, -1));
    }
    paintAnnotations(painter);
    if (m_selection) {
        QColor shade = colour::accent;
        shade.setAlpha(40);
        painter.fillRect(QRectF(QPointF(xAxis->coordToPixel(m_selection->from), axisRect()->top()),
                                QPointF(xAxis->coordToPixel(m_selection->to), axisRect()->bottom())),
                         shade);
    }
    paintCursor(painter);
}

void StepPlot::paintAnnotations(QPainter& painter) const {
    const QRect area = axisRect()->rect();
    painter.setFont(xAxis->tickLabelFont());
    painter.setPen(colour::quiet);
    if (graphCount() == 0)
        painter.drawText(area, Qt::AlignCenter | Qt::TextWordWrap, m_emptyText);
    painter.setClipRect(area.left() - 4, 0, area.width() + 8, height());
    painter.setRenderHint(QPainter::Antialiasing);
    paintMarks(painter);
    paintNonFinite(painter);
}

void StepPlot::paintNonFinite(QPainter& painter) const {
    painter.setPen(QPen(colour::danger, 1.5));
    for (const ChartLine& line : m_chartState->lines(m_metric)) {
        double last = -HUGE_VAL;
        for (const double step : line.curve->nonFiniteSteps()) {
            const QPointF middle(xAxis->coordToPixel(m_chartState->xOf(*line.run, step)), axisRect()->top() + 4);
            if (middle.x() < last + 3)
                continue;
            last = middle.x();
            painter.drawLine(middle + QPointF(-3, -3), middle + QPointF(3, 3));
            painter.drawLine(middle + QPointF(-3, 3), middle + QPointF(3, -3));
        }
    }
}

void StepPlot::paintMarks(QPainter& painter) const {
    std::map<Mark::Kind, double> rightOfLast;
    for (const Mark& mark : m_chartState->run().marks()) {
        const QRectF box = markRect(mark);
        if (double& right = rightOfLast[mark.kind]; box.left() > right - 2 && box.left() < width()) {
            paintMark(painter, mark.kind, box);
            right = box.right();
        }
    }
    const RunHistory& run = m_chartState->run();
    const auto ring = [&](double step, double value) {
        painter.setPen(QPen(colour::ink, 1.5));
        painter.setBrush(Qt::NoBrush);
        painter.drawEllipse(QPointF(xAxis->coordToPixel(m_chartState->xOf(run, step)), yAxis->coordToPixel(value)), 5,
                            5);
    };
    const std::optional<HealthMonitor::Reading> best = run.review().healthMonitor().best();
    if (best && run.holdsOut() && (m_metric == Metric::Loss || m_metric == Metric::ValLoss))
        ring(static_cast<double>(best->step), best->loss);
    if (m_metric == Metric::Likeness && run.recommendedStep && !run.curves(m_metric).empty()) {
        const Curve& likeness = run.curves(m_metric).front();
        const size_t index = likeness.nearest(static_cast<double>(*run.recommendedStep));
        ring(likeness.steps()[index], likeness.values()[index]);
    }
}

void StepPlot::paintCursor(QPainter& painter) const {
    const QRect area = axisRect()->rect();
    const auto drawLineAt = [&](double x, const QPen& pen) {
        const double pixel = std::floor(xAxis->coordToPixel(x)) + 0.5;
        painter.setPen(pen);
        painter.drawLine(QPointF(pixel, area.top()), QPointF(pixel, area.bottom()));
        return pixel;
    };
    if (const std::optional<double> reference = m_chartState->reference())
        drawLineAt(*reference, QPen(colour::accent, 1, Qt::DashLine));
    const std::optional<double> cursor = m_chartState->cursor();
    if (!cursor || graphCount() == 0)
        return;

    const double pixel = drawLineAt(*cursor, QPen(colour::quiet));
    const QString text = describeCursor(*m_chartState);
    const double textWidth = painter.fontMetrics().horizontalAdvance(text);
    painter.drawText(QPointF(std::max<double>(area.left(), std::min(pixel - textWidth / 2, area.right() - textWidth)),
                             area.top() - 5),
                     text);
    painter.setClipRect(area.adjusted(0, -4, 0, 4));
    painter.setPen(QPen(colour::surface, 1.5));
    for (const auto& [line, index, change] : m_chartState->readings(m_metric)) {
        if (!index)
            continue;
        painter.setBrush(line.pen.color());
        painter.drawEllipse(QPointF(xAxis->coordToPixel(m_chartState->xOf(*line.run, line.curve->steps()[*index])),
                                    yAxis->coordToPixel(line.values()[*index])),
                            4, 4);
    }
}

} // namespace burnish
