#pragma once

#include "interop/export.h"
#include "ui/dialogs/task_dialog.h"

class QCheckBox;
class QComboBox;

namespace burnish {

class ExportDialog : public TaskDialog {
    Q_OBJECT

public:
    ExportDialog(QWidget* parent, fs::path checkpoint);

private:
    void showFormats(const Manifest& manifest);
    ExportFormat format() const;
    void onFormatChanged();
    void start();
    void reveal();

    fs::path m_checkpoint;
    fs::path m_written;
    bool m_isAdapter = false;
    QLabel* m_about;
    QComboBox* m_format;
    QComboBox* m_precision;
    QCheckBox* m_ema;
    QCheckBox* m_merge;
    QCheckBox* m_overwrite;
    QLineEdit* m_out;
    QPushButton* m_reveal;
    BackgroundJob m_reading;
};

} // namespace burnish
