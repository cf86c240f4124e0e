#pragma once

#include "runs/weights_report.h"
#include "ui/dialogs/task_dialog.h"

namespace burnish {

// Says what a file from another tool holds and what is wrong with it, and makes a run from it.
class ImportDialog : public TaskDialog {
    Q_OBJECT

public:
    // `model` is suggested as its base unless the file names one. The run is made at `run`.
    ImportDialog(QWidget* parent, fs::path file, const std::string& model, fs::path run);

signals:
    void imported(const fs::path& run);

private:
    void showReport(const FileReport& report);
    void start();

    fs::path m_file;
    fs::path m_run;
    QLabel* m_contents;
    QLineEdit* m_model;
    QLineEdit* m_emaFile;
    QLineEdit* m_images;
    BackgroundJob m_reading;
};

} // namespace burnish
