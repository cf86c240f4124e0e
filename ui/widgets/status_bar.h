#pragma once

#include "core/hardware_monitor.h"
#include "ui/background_job.h"

#include <QStatusBar>
#include <QTimer>

class QLabel;

namespace burnish {

// The device picker, with GPU load, VRAM, CPU load and free memory.
class StatusBar : public QStatusBar {
    Q_OBJECT

public:
    explicit StatusBar(QWidget* devicePicker);

    // "GPU 87 %, 9.5 GiB of 24 GiB, 71 °C, 310 W", and then the processor and its memory.
    static QString describe(const MachineReading& reading, size_t gpusShown = 2);

    // Its gauges then say that they are of this machine.
    void setTrainsElsewhere(bool elsewhere) { m_trainsElsewhere = elsewhere; }

private:
    void readGauges();

    QLabel* m_readings;
    std::shared_ptr<HardwareMonitor> m_gauges; // One job at a time uses them.
    BackgroundJob m_reading;
    QTimer m_tick;
    bool m_trainsElsewhere = false;
};

} // namespace burnish
