#pragma once

#include "train/train_request.h"

#include <QDialog>

class QComboBox;
class QFormLayout;
class QLabel;
class QLineEdit;
class QPlainTextEdit;
namespace burnish {

// The settings of a resume. Only those that the user edits become changes.
class ResumeDialog : public QDialog {
    Q_OBJECT

public:
    ResumeDialog(QWidget* parent, fs::path from, const QString& runName, const Recipe& recipe, bool isFinished);

signals:
    void chosen(const TrainRequest& request);

private:
    enum Schedule : std::uint8_t { Restart, Hold, Stretch };

    struct Field {
        std::string key;
        QString stored;
        QLineEdit* edit = nullptr;
    };

    QLineEdit* addField(const std::string& key, const std::string& value);
    void addFolderField(const QString& title, const std::string& key, const fs::path& folder);
    TrainRequest request() const;
    void check();

    fs::path m_from;
    Recipe m_recipe;
    QLabel* m_error;
    QFormLayout* m_form;
    QPlainTextEdit* m_more;
    QComboBox* m_schedule;
    std::vector<Field> m_fields;
};

} // namespace burnish
