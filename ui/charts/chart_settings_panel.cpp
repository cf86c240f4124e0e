#include "ui/charts/chart_settings_panel.h"

#include "ui/widgets/factories.h"
#include "ui/widgets/tables.h"

#include <QCheckBox>
#include <QDoubleSpinBox>
#include <QSlider>

namespace burnish {

template <class Value>
void ChartSettingsPanel::change(Value ChartSettings::* setting, Value value) {
    ChartSettings settings = m_chartState->settings();
    settings.*setting = value;
    m_chartState->setSettings(settings);
}

ChartSettingsPanel::ChartSettingsPanel(RunChartsModel& chartState, OverlayModel& overlays)
    : m_chartState(&chartState), m_slider(named(new QSlider(Qt::Horizontal), "smoothingSlider", tr("Smoothing"))),
      m_smoothing(named(new QDoubleSpinBox, "smoothing", tr("Smoothing"))),
      m_axis(comboBox(tr("Along the x axis"), "axis", {tr("By step"), tr("By training time")})),
      m_outliers(checkBox(tr("Ignore outliers"), "outliers")),
      m_normalised(checkBox(tr("Even out timesteps"), "evened")) {
    m_slider->setRange(0, 99);
    m_smoothing->setRange(0, 0.999);
    m_smoothing->setDecimals(3);
    m_smoothing->setSingleStep(0.01);
    m_smoothing->setButtonSymbols(QAbstractSpinBox::NoButtons);
    m_smoothing->setKeyboardTracking(false);
    m_outliers->setToolTip(tr("Fits each chart to its values from the 5th to the 95th percentile"));
    m_normalised->setToolTip(tr("Shows each step's squared error as if it had sampled all timesteps evenly"));

    QLabel* emptyHint = paragraph(tr("Other runs appear here."), "quiet");
    connect(&overlays, &OverlayModel::modelReset, emptyHint,
            [emptyHint, &overlays] { emptyHint->setVisible(overlays.rowCount() == 0); });
    setStyleClass(this, "card");
    setLayout(padded(column({column({label(tr("Smoothing"), "heading"), row({Grow{m_slider}, m_smoothing}, 8)}, 4),
                             m_axis, m_outliers, m_normalised,
                             Grow{column({label(tr("Compare with"), "heading"), emptyHint,
                                          Grow{checkList(overlays, tr("Runs to compare with"), "overlays")}},
                                         4)},
                             paragraph(tr("Drag to zoom, and Shift-drag to pan. Click to measure from a step.\n◆ saved "
                                          "  ● sampled   ▲ finding"),
                                       "help")},
                            10),
                     16, 12));

    connect(m_slider, &QSlider::valueChanged, this,
            [this](int percent) { change(&ChartSettings::smoothing, percent / 100.0); });
    connect(m_smoothing, &QDoubleSpinBox::valueChanged, this,
            [this](double value) { change(&ChartSettings::smoothing, value); });
    connect(m_axis, &QComboBox::activated, this, [this](int index) { change(&ChartSettings::byTime, index == 1); });
    connect(m_outliers, &QCheckBox::clicked, this, [this](bool on) { change(&ChartSettings::ignoresOutliers, on); });
    connect(m_normalised, &QCheckBox::clicked, this,
            [this](bool on) { change(&ChartSettings::normalisesLossByTimestep, on); });
    connect(&chartState, &RunChartsModel::settingsChanged, this, &ChartSettingsPanel::showSettings);
    showSettings();
}

void ChartSettingsPanel::showSettings() {
    const ChartSettings& settings = m_chartState->settings();
    const std::array blockers{QSignalBlocker(m_slider), QSignalBlocker(m_smoothing)};
    m_slider->setValue(qRound(100 * settings.smoothing));
    m_smoothing->setValue(settings.smoothing);
    m_axis->setCurrentIndex(settings.byTime ? 1 : 0);
    m_outliers->setChecked(settings.ignoresOutliers);
    m_normalised->setChecked(settings.normalisesLossByTimestep);
}

} // namespace burnish
