#pragma once

#include "runs/base_model.h"
#include "ui/background_job.h"
#include "ui/widgets/file_dialogs.h"

#include <QDialog>

class QFormLayout;
class QLabel;
class QLineEdit;
class QProgressBar;
class QPushButton;

namespace burnish {

// A form whose button starts a background task. It stays open to show the outcome, and closing it cancels the task.
class TaskDialog : public QDialog {
    Q_OBJECT

public:
    explicit TaskDialog(QWidget* parent);

    void accept() override {}

signals:
    void progressed(int done, int total);

protected:
    using Task = std::function<std::string(const Notify&, const StageProgress&)>;
    // Opens a file dialog, and calls back with what was chosen.
    using Browse = std::function<void(const PathCallback&)>;

    void addField(const QString& title, QWidget* field);
    void addPathField(const QString& title, QLineEdit* edit, const Browse& browse);
    // For a path to be created: browsing picks its parent folder, and keeps its name.
    void addOutputField(const QString& title, QLineEdit* edit, const QString& dialogTitle);
    // Once the fields are added. `above` goes before them.
    void layOut(const QString& title, QWidget* above, const QString& verb, const std::function<void()>& onPressed);
    // `work` must own what it uses. The sentence that it returns is shown, with its notices.
    void perform(const Task& work, const std::function<void()>& onDone);
    void showOutcome(const QString& text, const char* styleClass);

    void showError(const Error& error) { showOutcome(toSentence(error.withRemedy()), "warning"); }
    QPushButton& mainButton() const;

private:
    void addRow(const QString& title, QLayout* field);
    void setBusy(bool busy);

    QFormLayout* m_form;
    QWidget* m_fields;
    QProgressBar* m_progress;
    QLabel* m_outcome;
    BackgroundJob m_job;
};

} // namespace burnish
