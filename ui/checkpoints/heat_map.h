#pragma once

#include "runs/diff.h"

#include <QWidget>

namespace burnish {

// A row for each block of the network, and in it a cell for each tensor, darker the more it has changed.
class HeatMap : public QWidget {
    Q_OBJECT

public:
    HeatMap();

    void setBlocks(std::vector<BlockChange> blocks);
    const std::vector<BlockChange>& blocks() const { return m_blocks; }

signals:
    void tensorClicked(const QString& name);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    QRect stripOf(size_t block) const;
    const TensorChange* tensorAt(QPoint point) const;
    QColor colourOf(double change) const;
    void paintLegend(QPainter& painter) const;

    std::vector<BlockChange> m_blocks;
    int m_nameWidth = 0;
    double m_minChange = 0; // Of the changes that are neither zero nor infinite.
    double m_maxChange = 0;
};

} // namespace burnish
