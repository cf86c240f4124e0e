#pragma once

#include "ui/charts/overlay_model.h"

#include <QFrame>

class QCheckBox;
class QComboBox;
class QDoubleSpinBox;
class QSlider;

namespace burnish {

// Beside the charts: their settings, and the runs to lay over them.
class ChartPanel : public QFrame {
    Q_OBJECT

public:
    ChartPanel(ChartBoard& board, OverlayModel& overlays);

private:
    void change(const std::function<void(ChartSettings&)>& edit);
    void showSettings();

    ChartBoard* m_board;
    QSlider* m_slider;
    QDoubleSpinBox* m_smoothing;
    QComboBox* m_axis;
    QCheckBox* m_outliers;
    QCheckBox* m_evened;
};

} // namespace burnish
