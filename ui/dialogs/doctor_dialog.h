#pragma once

#include "core/files.h"

#include <QDialog>
#include <QProcess>

class QLabel;
class QPlainTextEdit;
class QProgressBar;

namespace burnish {

// Runs `burnish doctor`, and shows its report as it grows. In a process of its own, the test can change kernels, take
// memory on every GPU and even crash, with no harm to the window. Closing the dialog ends it.
class DoctorDialog : public QDialog {
    Q_OBJECT

public:
    DoctorDialog(QWidget* parent, const fs::path& program);
    ~DoctorDialog() override;
    DoctorDialog(const DoctorDialog&) = delete;
    DoctorDialog& operator=(const DoctorDialog&) = delete;

    void accept() override {} // Copying leaves it open.

private:
    void showReport();
    void showEnd(int exitCode, QProcess::ExitStatus status);
    void showOutcome(const QString& text, const char* styleClass);
    void copy();

    QLabel* m_outcome;
    QProgressBar* m_progress;
    QPlainTextEdit* m_report;
    QProcess* m_process;
};

} // namespace burnish
