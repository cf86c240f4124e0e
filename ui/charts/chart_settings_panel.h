#pragma once

#include "ui/charts/overlay_model.h"

#include <QFrame>

class QCheckBox;
class QComboBox;
class QDoubleSpinBox;
class QSlider;

namespace burnish {

// The side panel of chart settings and runs to overlay.
class ChartSettingsPanel : public QFrame {
    Q_OBJECT

public:
    ChartSettingsPanel(RunChartsModel& chartState, OverlayModel& overlays);

private:
    template <class Value>
    void change(Value ChartSettings::* setting, Value value);
    void showSettings();

    RunChartsModel* m_chartState;
    QSlider* m_slider;
    QDoubleSpinBox* m_smoothing;
    QComboBox* m_axis;
    QCheckBox* m_outliers;
    QCheckBox* m_normalised;
};

} // namespace burnish
