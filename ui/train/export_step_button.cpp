#include "ui/train/export_step_button.h"

namespace burnish {

ExportStepButton::ExportStepButton(const QString& name) {
    setObjectName(name);
    setFocusPolicy(Qt::TabFocus);
    setStep(0, false);
    connect(this, &QPushButton::clicked, this, [this] { emit exportRequested(m_step); });
}

void ExportStepButton::setStep(int64_t step, bool hasCheckpoint) {
    m_step = step;
    setText(tr("Export step %L1…").arg(step));
    setEnabled(hasCheckpoint);
    setToolTip(hasCheckpoint ? QString() : tr("This step has no checkpoint"));
}

} // namespace burnish
