#include "ui/charts/chart_legend.h"

#include "ui/charts/chart_text.h"
#include "ui/theme.h"

#include <QPainter>

namespace burnish {
namespace {

constexpr int rowHeight = 18;
constexpr int swatchWidth = 22;
constexpr int gap = 8;

} // namespace

ChartLegend::ChartLegend() {
    QFont small = font();
    small.setPointSize(9);
    setFont(small);
    setAccessibleName(tr("Values at the cursor"));
    fitHeight();
}

void ChartLegend::showReadings(const std::vector<ChartReading>& readings) {
    std::vector<Entry> entries;
    QStringList accessibleText;
    for (const ChartReading& reading : readings) {
        entries.push_back({reading.line.pen, reading.line.name, describe(reading)});
        accessibleText << (entries.back().name + " " + entries.back().value).trimmed();
    }
    if (std::exchange(m_entries, entries) == entries)
        return;
    setAccessibleDescription(accessibleText.join("; "));
    fitHeight();
    update();
}

// Ignores the values' widths, so that the layout stays still while the cursor moves.
int ChartLegend::columns() const {
    constexpr int valueWidth = 100;
    int widest = 0;
    for (const Entry& entry : m_entries)
        widest = std::max(widest, fontMetrics().horizontalAdvance(entry.name));
    return std::max(1, width() / (swatchWidth + widest + gap + valueWidth));
}

void ChartLegend::fitHeight() {
    setFixedHeight(rowHeight * std::max(1, (static_cast<int>(m_entries.size()) + columns() - 1) / columns()));
}

void ChartLegend::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    const int perRow = columns();
    const int cellWidth = width() / perRow;
    for (int index = 0; const auto& [pen, name, value] : m_entries) {
        QRect cell(index % perRow * cellWidth, index / perRow * rowHeight, cellWidth, rowHeight);
        painter.setPen(pen);
        painter.drawLine(cell.left() + 1, cell.center().y() + 1, cell.left() + swatchWidth - gap,
                         cell.center().y() + 1);
        cell.setLeft(cell.left() + swatchWidth);
        const QString shown = fontMetrics().elidedText(name, Qt::ElideRight,
                                                       cell.width() - fontMetrics().horizontalAdvance(value) - 2 * gap);
        painter.setPen(colour::quiet);
        painter.drawText(cell, Qt::AlignVCenter | Qt::TextSingleLine, shown);
        painter.setPen(colour::ink);
        painter.drawText(cell.translated(shown.isEmpty() ? 0 : fontMetrics().horizontalAdvance(shown) + gap, 0),
                         Qt::AlignVCenter, value);
        ++index;
    }
}

} // namespace burnish
