#include "ui/checkpoints/heat_map.h"

#include "session/display_text.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>

namespace burnish {
namespace {

constexpr int rowHeight = 18;
constexpr int legendHeight = 26;
constexpr int valueWidth = 72;

// The largest change has the most contrast with the background.
QColor blend(double share) {
    const QColor palest(isDarkTheme() ? 0x1d3f57 : 0xd4e8f5);
    const QColor deepest(isDarkTheme() ? 0xbfe5ff : 0x003c66);
    const auto mix = [&](int from, int to) { return static_cast<int>(std::lerp(from, to, share)); };
    return {mix(palest.red(), deepest.red()), mix(palest.green(), deepest.green()), mix(palest.blue(), deepest.blue())};
}

} // namespace

HeatMap::HeatMap() {
    setAccessibleName(tr("Change by block"));
    setMouseTracking(true);
    QFont small = font();
    small.setPointSize(9);
    setFont(small);
}

void HeatMap::setBlocks(std::vector<BlockChange> blocks) {
    m_blocks = std::move(blocks);
    m_nameWidth = 0;
    m_minChange = std::numeric_limits<double>::max();
    m_maxChange = 0;
    for (const BlockChange& block : m_blocks) {
        m_nameWidth = std::max(m_nameWidth, fontMetrics().horizontalAdvance(toQt(block.name)) + 12);
        for (const TensorChange& tensor : block.tensors) {
            if (std::isnormal(tensor.relative())) {
                m_minChange = std::min(m_minChange, tensor.relative());
                m_maxChange = std::max(m_maxChange, tensor.relative());
            }
        }
    }
    m_minChange = std::max(m_minChange, m_maxChange / 1000); // So that one outlier does not flatten the colour scale.
    setMinimumHeight(stripOf(m_blocks.size()).top());
    update();
}

QRect HeatMap::stripOf(size_t block) const {
    return {m_nameWidth, legendHeight + static_cast<int>(block) * rowHeight, width() - m_nameWidth - valueWidth,
            rowHeight - 2};
}

QColor HeatMap::colourOf(double change) const {
    if (change == 0)
        return colour::line;
    return blend(m_maxChange > m_minChange
                     ? std::clamp(std::log(change / m_minChange) / std::log(m_maxChange / m_minChange), 0.0, 1.0)
                     : 1);
}

void HeatMap::paintLegend(QPainter& painter) const {
    int left = 0;
    const auto write = [&](const QString& text, int gap) {
        painter.drawText(QRect(left, 0, width(), rowHeight), Qt::AlignVCenter, text);
        left += fontMetrics().horizontalAdvance(text) + gap;
    };
    painter.setPen(colour::quiet);
    painter.fillRect(left, 4, 10, 10, colour::line);
    left += 16;
    write(tr("Did not move"), 20);
    if (m_maxChange == 0)
        return;
    write(toQt(describeChange(m_minChange)), 6);
    constexpr int scaleWidth = 100;
    for (int x = 0; x < scaleWidth; ++x)
        painter.fillRect(left + x, 4, 1, 10, blend(static_cast<double>(x) / scaleWidth));
    left += scaleWidth + 6;
    write(toQt(describeChange(m_maxChange)), 0);
}

void HeatMap::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    painter.fillRect(rect(), colour::surface);
    if (!m_blocks.empty())
        paintLegend(painter);
    painter.setPen(colour::ink);
    for (size_t index = 0; index < m_blocks.size(); ++index) {
        const BlockChange& block = m_blocks[index];
        const QRect strip = stripOf(index);
        const QRect line(0, strip.top(), width() - 4, strip.height());
        painter.drawText(line, Qt::AlignVCenter, toQt(block.name));
        painter.drawText(line, Qt::AlignVCenter | Qt::AlignRight, toQt(describeChange(block.relative)));
        const int count = static_cast<int>(block.tensors.size());
        const int gap = strip.width() / count >= 5 ? 1 : 0;
        for (int cellIndex = 0; cellIndex < count; ++cellIndex) {
            const int from = strip.width() * cellIndex / count;
            const int to = strip.width() * (cellIndex + 1) / count;
            painter.fillRect(strip.left() + from, strip.top(), to - from - gap, strip.height(),
                             colourOf(block.tensors[cellIndex].relative()));
        }
    }
}

const TensorChange* HeatMap::tensorAt(QPoint point) const {
    for (size_t index = 0; index < m_blocks.size(); ++index) {
        const std::vector<TensorChange>& tensors = m_blocks[index].tensors;
        if (const QRect strip = stripOf(index); strip.contains(point))
            return &tensors.at((point.x() - strip.left()) * tensors.size() / strip.width());
    }
    return nullptr;
}

void HeatMap::mouseMoveEvent(QMouseEvent* event) {
    const TensorChange* tensor = tensorAt(event->pos());
    QToolTip::showText(event->globalPosition().toPoint(),
                       tensor != nullptr ? toQt(tensor->name + "\n" + describeChange(tensor->relative())) : QString(),
                       this);
}

void HeatMap::mousePressEvent(QMouseEvent* event) {
    if (const TensorChange* tensor = tensorAt(event->pos()))
        emit tensorClicked(toQt(tensor->name));
}

} // namespace burnish
