#pragma once

#include <QPushButton>

namespace burnish {

// "Export step N…", for the step whose samples are shown.
class ExportStepButton : public QPushButton {
    Q_OBJECT

public:
    explicit ExportStepButton(const QString& name);

    void setStep(int64_t step, bool hasCheckpoint);

signals:
    void exportRequested(int64_t step);

private:
    int64_t m_step = 0;
};

} // namespace burnish
