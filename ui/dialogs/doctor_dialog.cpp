#include "ui/dialogs/doctor_dialog.h"

#include "ui/dialogs/dialog.h"
#include "ui/qt_conversions.h"

#include <QApplication>
#include <QClipboard>
#include <QFontDatabase>
#include <QPlainTextEdit>
#include <QProgressBar>
#include <QTimer>

namespace burnish {

DoctorDialog::DoctorDialog(QWidget* parent, const fs::path& program)
    : QDialog(parent),
      m_outcome(named(paragraph(tr("Testing… Each device takes up to a minute."), "quiet"), "outcome")),
      m_progress(progressBar(tr("Progress"))), m_report(readOnlyText(tr("Report"), "report", "field")),
      m_process(new QProcess(qApp)) {
    m_progress->setRange(0, 0);
    m_report->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    layOutDialog(*this, tr("Check this machine"), column({m_outcome, m_progress, Grow{m_report}}),
                 {{tr("Copy"), "copy", [this] { copy(); }}});
    findChild<QPushButton*>("copy")->setMinimumWidth(88); // Room for "Copied".
    resize(QSize(720, 760).boundedTo(parent->size()));

    connect(m_process, &QProcess::readyRead, this, &DoctorDialog::showReport);
    connect(m_process, &QProcess::finished, this, &DoctorDialog::showEnd);
    connect(m_process, &QProcess::errorOccurred, this, [this](QProcess::ProcessError error) {
        if (error == QProcess::FailedToStart)
            showOutcome(tr("The test could not be started: %1").arg(m_process->errorString()), "warning");
    });
    m_process->setProcessChannelMode(QProcess::MergedChannels);
    m_process->start(toQt(program), {"doctor"}, QIODevice::ReadOnly);
}

// ~QProcess blocks until the process exits, which a hung driver may delay.
DoctorDialog::~DoctorDialog() {
    m_process->disconnect(this);
    connect(m_process, &QProcess::finished, m_process, &QObject::deleteLater);
    if (m_process->state() == QProcess::NotRunning)
        m_process->deleteLater();
    else
        m_process->kill();
}

void DoctorDialog::showReport() {
    while (m_process->canReadLine())
        m_report->appendPlainText(QString::fromUtf8(m_process->readLine().chopped(1)));
}

void DoctorDialog::showEnd(int exitCode, QProcess::ExitStatus status) {
    if (status == QProcess::CrashExit)
        m_report->appendPlainText(tr("The test crashed here, with signal %1.").arg(exitCode));
    if (status == QProcess::NormalExit && exitCode == 0)
        showOutcome(tr("No check failed on the devices that can be used."), "");
    else
        showOutcome(tr("Something is wrong. The report says what; please copy it into any bug report."), "warning");
}

void DoctorDialog::showOutcome(const QString& text, const char* styleClass) {
    setStyleClass(m_outcome, styleClass);
    m_outcome->setText(text);
    m_progress->setRange(0, 1); // Hiding it would move the report.
    m_progress->setValue(1);
    findChild<QPushButton*>("cancel")->setText(tr("Close"));
}

void DoctorDialog::copy() {
    QApplication::clipboard()->setText(m_report->toPlainText() + '\n');
    auto* pressed = findChild<QPushButton*>("copy");
    pressed->setText(tr("Copied"));
    QTimer::singleShot(1500, pressed, [pressed] { pressed->setText(tr("Copy")); });
}

} // namespace burnish
