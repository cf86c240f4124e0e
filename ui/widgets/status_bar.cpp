#include "ui/widgets/status_bar.h"

#include "core/text.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"

namespace burnish {

StatusBar::StatusBar(QWidget* devicePicker) : m_readings(named(label({}, "quiet"), "gauges")) {
    setSizeGripEnabled(false);
    addWidget(devicePicker);
    addPermanentWidget(m_readings);

    connect(&m_tick, &QTimer::timeout, this, &StatusBar::readGauges);
    m_tick.start(3000);
    readGauges();
}

void StatusBar::readGauges() {
    if (m_reading.isRunning())
        return;
    m_reading.start(
        [known = m_gauges](const auto&) {
            // Created off the UI thread, since loading the driver is slow.
            const std::shared_ptr<HardwareMonitor> gauges = known ? known : std::make_shared<HardwareMonitor>();
            return std::pair(gauges, gauges->read());
        },
        [this](const auto& result) {
            m_gauges = result.first;
            m_readings->setText((m_trainsElsewhere ? tr("Here: %1") : "%1").arg(describe(result.second)));
            m_readings->setToolTip(describe(result.second, SIZE_MAX).replace("  ·  ", "\n"));
        });
}

QString StatusBar::describe(const MachineReading& reading, size_t gpusShown) {
    QStringList parts;
    for (size_t index = 0; index < std::min(reading.gpus.size(), gpusShown); ++index) {
        const GpuReading& gpu = reading.gpus[index];
        QStringList values;
        if (gpu.loadPercent)
            values << tr("%L1 %").arg(*gpu.loadPercent);
        if (gpu.usedBytes && gpu.totalBytes)
            values << tr("%1 of %2").arg(toQt(formatBytes(*gpu.usedBytes)), toQt(formatBytes(*gpu.totalBytes)));
        if (gpu.celsius)
            values << tr("%L1 °C").arg(*gpu.celsius);
        if (gpu.watts)
            values << tr("%L1 W").arg(qRound(*gpu.watts));
        parts << (reading.gpus.size() > 1 ? tr("GPU %1: %2").arg(index) : tr("GPU %1")).arg(values.join(", "));
    }
    if (reading.processorPercent)
        parts << tr("CPU %L1 %").arg(*reading.processorPercent);
    parts << tr("%1 of memory free").arg(toQt(formatBytes(reading.freeMemoryBytes)));
    return parts.join("  ·  ");
}

} // namespace burnish
