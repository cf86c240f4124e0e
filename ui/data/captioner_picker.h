#pragma once

#include "session/caption_session.h"
#include "ui/background_job.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QLineEdit;

namespace burnish {

// Chooses who writes captions: a listed model, one from a folder or a file, or a server.
class CaptionerPicker : public QWidget {
    Q_OBJECT

public:
    // `initial.model` may be empty for the default.
    CaptionerPicker(const CaptionerChoice& initial, const fs::path& comfyFolder);

    std::optional<CaptionerChoice> choice() const; // Null until it is complete.
    // Both are true for a path, whose model is not known until it is opened.
    bool mayWriteTags() const;
    bool mayWriteProse() const;
    bool downloads() const;
    QString remoteHost() const { return m_remoteHost; } // Empty unless images would leave this machine.

signals:
    void changed();

private:
    void showModels(const CaptionModelChoices& found);
    void showChoice();
    QString describe(const CaptionModel& model) const;
    const CaptionModel* listedModel() const; // Null for a path or a server.
    bool isPath() const;
    bool isServer() const;

    CaptionerChoice m_initial;
    CaptionModelChoices m_found;
    QString m_remoteHost;
    bool m_isAddressValid = false;
    QComboBox* m_models;
    QLineEdit* m_path;
    QLineEdit* m_address;
    QLineEdit* m_name;
    QLineEdit* m_key;
    QWidget* m_pathFields;
    QWidget* m_serverFields;
    QLabel* m_note;
    BackgroundJob m_finding;
};

} // namespace burnish
