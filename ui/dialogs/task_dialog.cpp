#include "ui/dialogs/task_dialog.h"

#include "ui/dialogs/dialog.h"
#include "ui/qt_conversions.h"

#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QProgressBar>
#include <QPushButton>

namespace burnish {

TaskDialog::TaskDialog(QWidget* parent)
    : QDialog(parent), m_form(new QFormLayout), m_fields(widgetWithLayout(m_form)),
      m_progress(progressBar(tr("Progress"))), m_outcome(named(paragraph(), "outcome")) {
    m_form->setContentsMargins({});
    m_form->setHorizontalSpacing(16);
    m_form->setVerticalSpacing(8);
    connect(&m_job, &BackgroundJob::progressed, this, [this](int done, int total) {
        m_progress->setMaximum(total);
        m_progress->setValue(done);
        emit progressed(done, total);
    });
    connect(&m_job, &BackgroundJob::failed, this, [this](const Error& error) {
        setBusy(false);
        showError(error);
    });
}

void TaskDialog::addRow(const QString& title, QLayout* field) {
    QLabel* name = label(title);
    name->setMinimumHeight(title.isEmpty() ? 0 : 32); // Level with its field.
    m_form->addRow(name, field);
}

void TaskDialog::addField(const QString& title, QWidget* field) {
    addRow(title, row({Grow{field}}));
}

void TaskDialog::addPathField(const QString& title, QLineEdit* edit, const Browse& browse) {
    edit->setAccessibleName(title);
    QPushButton* choose = button(tr("Choose…"), edit->objectName() + "Chooser");
    choose->setAutoDefault(false);
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the connection owns its slot.
    connect(choose, &QPushButton::clicked, this,
            [=] { browse([edit](const fs::path& path) { edit->setText(toQt(path)); }); });
    addRow(title, row({Grow{edit}, choose}, 8));
}

void TaskDialog::addOutputField(const QString& title, QLineEdit* edit, const QString& dialogTitle) {
    addPathField(title, edit, [=, this](const PathCallback& onChosen) {
        askForFolder(this, dialogTitle,
                     [=](const fs::path& folder) { onChosen(folder / toPath(edit->text()).filename()); });
    });
}

void TaskDialog::layOut(const QString& title, QWidget* above, const QString& verb,
                        const std::function<void()>& onPressed) {
    layOutDialog(*this, title, column({above, m_fields, m_progress, m_outcome, Grow()}),
                 {{verb, "perform", onPressed}});
    setMinimumWidth(640);
    m_progress->hide();
    m_outcome->hide();
}

QPushButton& TaskDialog::mainButton() const {
    return *findChild<QPushButton*>("perform");
}

void TaskDialog::setBusy(bool busy) {
    m_fields->setEnabled(!busy);
    mainButton().setEnabled(!busy);
    m_progress->setRange(0, 0);
    m_progress->setVisible(busy);
    findChild<QPushButton*>("cancel")->setText(busy ? tr("Cancel") : tr("Close"));
}

void TaskDialog::showOutcome(const QString& text, const char* styleClass) {
    setStyleClass(m_outcome, styleClass);
    m_outcome->setText(text);
    m_outcome->setVisible(!text.isEmpty());
    layout()->activate();
    resize(width(), heightForWidth(width()));
}

void TaskDialog::perform(const Task& work, const std::function<void()>& onDone) {
    setBusy(true);
    showOutcome({}, "");
    m_job.start(
        [work](const BackgroundJob::Progress& progress) {
            std::string notices;
            try {
                const std::string outcome =
                    work([&](const Notice& notice) { notices += "\n\n" + describe(notice); },
                         [&](const std::string&, int64_t done, int64_t total) { progress(done, total); });
                return outcome + notices;
            } catch (const Error& error) {
                throw Error(error.kind(), error.problem(), error.remedy() + notices);
            }
        },
        [this, onDone](const std::string& outcome) {
            setBusy(false);
            showOutcome(toSentence(outcome), "");
            onDone();
        });
}

} // namespace burnish
