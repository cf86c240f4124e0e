#include "ui/setup/parameter_sweep_dialog.h"

#include "core/error.h"
#include "core/text.h"
#include "ui/dialogs/dialog.h"
#include "ui/qt_conversions.h"
#include "ui/setup/settings_search.h"

#include <QPlainTextEdit>

namespace burnish {

ParameterSweepDialog::ParameterSweepDialog(QWidget* parent, RecipeChoices choices,
                                           const std::set<std::string>& unusedKeys, QString name,
                                           const std::string& key)
    : QDialog(parent), m_choices(std::move(choices)), m_name(std::move(name)), m_settings(formSettingsOf(m_choices)),
      m_key(comboBox(tr("The setting to vary"), "varyKey")), m_help(paragraph({}, "help")),
      m_values(new QPlainTextEdit), m_error(paragraph({}, "invalid")) {
    std::erase_if(m_settings, [&](const Setting& setting) {
        return !setting.applies || setting.key == "name" || unusedKeys.contains(setting.key);
    });
    for (const Setting& setting : m_settings)
        m_key->addItem(tr("%1, %2").arg(toQt(setting.title), toQt(setting.section)), toQt(setting.key));
    m_key->setMaxVisibleItems(14);
    m_key->setCurrentIndex(std::max(0, m_key->findData(toQt(key))));
    m_values->setObjectName("varyValues");
    m_values->setAccessibleName(tr("Its values, one on each line"));
    m_values->setTabChangesFocus(true);
    m_values->setFixedHeight(110);
    setStyleClass(m_values, "field");
    m_error->setObjectName("invalid");
    for (QLabel* each : {m_help, m_error}) {
        each->setMinimumHeight(2 * fontMetrics().lineSpacing());
        each->setAlignment(Qt::AlignTop);
    }
    layOutDialog(*this, tr("Vary a setting"),
                 column({m_key, m_help, label(m_values->accessibleName(), "quiet"), m_values, m_error}, 6),
                 {{{}, "confirm", [this] { emit chosen(m_runs); }}});

    connect(m_key, &QComboBox::currentIndexChanged, this, &ParameterSweepDialog::suggest);
    connect(m_values, &QPlainTextEdit::textChanged, this, &ParameterSweepDialog::check);
    suggest();
    m_values->setFocus();
}

void ParameterSweepDialog::suggest() {
    const Setting& setting = m_settings.at(m_key->currentIndex());
    m_help->setText(toSentence(setting.help));
    m_values->setPlainText(toQt(setting.options.empty() ? setting.text : join(setting.options, "\n")) + "\n");
    m_values->moveCursor(QTextCursor::End);
}

void ParameterSweepDialog::check() {
    const Setting& setting = m_settings.at(m_key->currentIndex());
    QStringList values;
    for (const QString& line : m_values->toPlainText().split('\n'))
        values << line.trimmed();
    values.removeAll({});

    const std::vector<std::string> keyParts = split(setting.key, '.');
    const std::string keyWord = keyParts.back() == "name" ? keyParts.front() : keyParts.back();
    m_runs.clear();
    m_error->clear();
    try {
        for (const QString& value : values) {
            RecipeChoices varied = m_choices;
            varied.set(setting.key, value.toStdString());
            requireTrainable(varied.recipe());
            if (std::ranges::count(m_runs, varied.yaml(), &QueuedRun::recipe) == 0)
                m_runs.push_back(
                    {concat(m_name.toStdString(), "-", keyWord, "-", toFileName(value).toStdString()), varied.yaml()});
        }
    } catch (const Error& error) {
        m_runs.clear();
        m_error->setText(toSentence(error.withRemedy()));
    }
    auto* confirm = findChild<QPushButton*>("confirm");
    confirm->setText(m_runs.size() > 1 ? tr("Queue %L1 runs").arg(m_runs.size()) : tr("Queue"));
    confirm->setEnabled(!m_runs.empty());
}

} // namespace burnish
