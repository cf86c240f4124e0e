#pragma once

#include "runs/base_model.h"
#include "ui/background_job.h"

#include <QDialog>

class QFormLayout;
class QLabel;
class QLineEdit;
class QProgressBar;
class QPushButton;

namespace burnish {

// A form whose button starts work that takes a while. It stays open to show how that went, and closing it abandons
// the work.
class WorkDialog : public QDialog {
    Q_OBJECT

public:
    explicit WorkDialog(QWidget* parent);

    void accept() override {}

signals:
    void progressed(int done, int total);

protected:
    using Work = std::function<std::string(const Notify&, const StageProgress&)>;
    // Opens a file dialog, and calls back with what was chosen.
    using Browse = std::function<void(const std::function<void(const fs::path&)>&)>;

    void addField(const QString& title, QWidget* field);
    void addPathField(const QString& title, QLineEdit* edit, const Browse& browse);
    // Once the fields are added. `above` goes before them.
    void layOut(const QString& title, QWidget* above, const QString& verb, const std::function<void()>& onPressed);
    // `work` must own what it uses. The sentence that it returns is shown, with its notices.
    void perform(const Work& work, const std::function<void()>& onDone);
    void showOutcome(const QString& text, const char* look);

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
