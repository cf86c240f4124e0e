#pragma once

#include "recipe/recipe_choices.h"
#include "session/queue_file.h"

#include <QDialog>

class QComboBox;
class QLabel;
class QPlainTextEdit;

namespace burnish {

// Asks for a setting and its values, and makes a run of each.
class ParameterSweepDialog : public QDialog {
    Q_OBJECT

public:
    // `name` prefixes each run's name. `key` is the preselected setting.
    ParameterSweepDialog(QWidget* parent, RecipeChoices choices, const std::set<std::string>& unusedKeys, QString name,
                         const std::string& key);

signals:
    void chosen(const std::vector<QueuedRun>& runs);

private:
    void suggest();
    void check();

    RecipeChoices m_choices;
    QString m_name;
    std::vector<Setting> m_settings;
    std::vector<QueuedRun> m_runs;
    QComboBox* m_key;
    QLabel* m_help;
    QPlainTextEdit* m_values;
    QLabel* m_error;
};

} // namespace burnish
