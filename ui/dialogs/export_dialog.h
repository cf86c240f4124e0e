#pragma once

#include "interop/export.h"
#include "ui/dialogs/task_dialog.h"
#include "ui/preferences.h"

class QCheckBox;
class QComboBox;

namespace burnish {

class ExportDialog : public TaskDialog {
    Q_OBJECT

public:
    // `cover` takes the place of the checkpoint's own sample.
    ExportDialog(QWidget* parent, fs::path checkpoint, const QString& runName, Preferences& preferences,
                 std::optional<Image> cover = {});

private:
    void showFormats(const Manifest& manifest);
    ExportFormat format() const;
    void onFormatChanged();
    fs::path usualFolder() const;
    void start();
    void reveal();

    fs::path m_checkpoint;
    std::string m_runName;
    Preferences* m_preferences;
    std::optional<Image> m_coverImage;
    fs::path m_written;
    fs::path m_suggestedFolder;
    bool m_isAdapter = false;
    bool m_holdsOnlyEmbeddings = false;
    bool m_hasTransformer = false;
    QLabel* m_about;
    QComboBox* m_format;
    QComboBox* m_precision;
    QCheckBox* m_ema;
    QCheckBox* m_merge;
    QCheckBox* m_cover;
    QCheckBox* m_overwrite;
    QLineEdit* m_out;
    QPushButton* m_comfy;
    QPushButton* m_reveal;
    BackgroundJob m_reading;
};

} // namespace burnish
