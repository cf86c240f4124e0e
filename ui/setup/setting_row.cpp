#include "ui/setup/setting_row.h"

#include "ui/dialogs/model_dialog.h"
#include "ui/qt_conversions.h"
#include "ui/setup/adapter_list.h"
#include "ui/setup/prompt_list.h"
#include "ui/setup/settings_search.h"
#include "ui/widgets/factories.h"

#include <QCheckBox>
#include <QPlainTextEdit>

namespace burnish {
namespace {

// For a setting whose 0 is shown as an empty field; otherwise empty.
QString meaningOfZero(const std::string& key) {
    const QMap<std::string, QString> meanings{{"steps", SettingRow::tr("By epochs")},
                                              {"epochs", SettingRow::tr("By steps")},
                                              {"save.every_steps", SettingRow::tr("With the samples")}};
    return meanings.value(key);
}

} // namespace

SettingRow::SettingRow(RunSetup& setup, const Setting& setting, bool isBrief)
    : m_setup(&setup), m_key(setting.key), m_isBrief(isBrief), m_title(elidedLabel("", Qt::ElideRight)),
      m_field(makeField(setting)), m_reset(button(tr("Reset"), toQt(m_key + " reset"), "link")),
      m_help(paragraph({}, "help")) {
    m_title->setToolTip(plainTooltip(toSentence(setting.key + ": " + setting.accepts)));
    m_title->setFixedHeight(20);
    if (isBrief)
        m_field->setToolTip(plainTooltip(toSentence(setting.help)));
    m_field->setObjectName(toQt(m_key + " field"));
    m_field->setAccessibleDescription(toSentence(setting.help));
    m_help->setObjectName(toQt(m_key + " help"));
    QBoxLayout* controls = row({Grow{m_field}}, 4);
    if (isModelComponent(setting)) {
        QPushButton* choose = choiceButton({tr("Choose…"), toQt(m_key + " choose"), [this] { chooseComponent(); }});
        choose->setAccessibleName(tr("Choose %1").arg(toQt(setting.title)));
        controls->insertWidget(1, choose);
    }
    setLayout(column({row({Grow{m_title}, m_reset}, 4), controls, m_help, Grow()}, 2));

    connect(m_reset, &QPushButton::clicked, this, [this] {
        m_canonicalText.reset();
        m_field->setFocus();
        m_setup->reset(m_key);
    });
}

QWidget* SettingRow::makeField(const Setting& setting) {
    if (setting.key == promptsKey)
        return new PromptList(*m_setup);
    if (setting.key == frozenAdaptersKey)
        return new AdapterList(*m_setup);
    if (setting.options == std::vector<std::string>{"true", "false"}) {
        auto* box = new QCheckBox;
        box->setMinimumHeight(32);
        connect(box, &QCheckBox::clicked, this, [this](bool on) { submit(on ? "true" : "false"); });
        return box;
    }
    if (!setting.options.empty()) {
        QComboBox* combo = comboBox({}, {});
        for (const std::string& word : setting.options)
            combo->addItem(toQt(setting.optionTitles.contains(word) ? setting.optionTitles.at(word) : word),
                           toQt(word));
        connect(combo, &QComboBox::activated, this, [this, combo] { submit(combo->currentData().toString()); });
        return combo;
    }
    if (setting.isList) {
        auto* lines = new QPlainTextEdit;
        setStyleClass(lines, "field");
        lines->setTabChangesFocus(true);
        lines->setPlaceholderText(tr("One on each line"));
        lines->setFixedHeight(64);
        connect(lines, &QPlainTextEdit::textChanged, this, [this, lines] { submit(lines->toPlainText()); });
        return lines;
    }
    auto* line = new QLineEdit;
    line->setPlaceholderText(meaningOfZero(setting.key));
    connect(line, &QLineEdit::textEdited, this,
            [this](const QString& text) { submit(text.isEmpty() && !meaningOfZero(m_key).isEmpty() ? "0" : text); });
    connect(line, &QLineEdit::editingFinished, this, [this] { m_before = m_latest; });
    return line;
}

void SettingRow::chooseComponent() {
    const std::string suggested = m_setup->wanted()[m_key];
    auto* dialog = new ModelDialog(window(), tr("Choose: %1").arg(toQt(m_latest.title)), suggested);
    dialog->setMachine(m_setup->machine());
    connect(dialog, &ModelDialog::chosen, m_setup,
            [setup = m_setup, key = m_key](const std::string& part) { setup->set(key, part); });
    dialog->open();
}

void SettingRow::submit(const QString& text) {
    const QScopedValueRollback submitting(m_isSubmitting, true);
    m_setup->set(m_key, text.toStdString(), m_before);
}

void SettingRow::showSetting(const Setting& setting, const QString& title) {
    m_title->setText(title);
    const auto invalid = m_setup->invalidInputs().find(m_key);
    const bool isRefused = invalid != m_setup->invalidInputs().end();
    const std::string& text = isRefused ? invalid->second.text : setting.text;
    m_latest = setting;
    if (std::exchange(m_canonicalText, text) != text && !m_isSubmitting) {
        m_before = setting;
        showText(toQt(text));
    }

    const QString fault = isRefused ? errorText(invalid->second.error) : planErrorText();
    const bool isWrong = !fault.isEmpty();
    if (auto* line = qobject_cast<QLineEdit*>(m_field)) {
        setStyleClass(line, isWrong ? "wrong" : "");
        if (m_key == "name")
            line->setPlaceholderText(m_setup->dataName());
    }
    setStyleClass(m_help, isWrong ? "invalid" : "help");
    m_help->setText(isWrong ? fault : toSentence(setting.help));
    m_help->setVisible(isWrong || (!m_isBrief && m_key != promptsKey));
    m_field->setAccessibleName(tr("%1, %2").arg(toQt(setting.title), toQt(setting.section)));
    m_reset->setAccessibleName(tr("Reset %1").arg(m_field->accessibleName()));
    const QString defaultText = m_key == frozenAdaptersKey ? tr("the model's own") : toQt(setting.defaultText);
    m_reset->setToolTip(
        plainTooltip(setting.defaultText.empty() ? tr("Back to none") : tr("Back to %1").arg(defaultText)));
    m_reset->setVisible(setting.isChosen || (isWrong && !setting.text.empty()) || isRefused);
}

QString SettingRow::errorText(const Error& error) const {
    return toSentence(toQt(error.withRemedy()).replace(toQt("`" + m_key + "`"), toQt(m_latest.title)).toStdString());
}

// Empty if the plan's problem, if any, is not this setting's.
QString SettingRow::planErrorText() const {
    const std::optional<Error>& error = m_setup->plan().problem;
    if (!error)
        return {};
    const auto wanted = error->wanted().find(m_key);
    if (wanted == error->wanted().end())
        return error->isAbout(m_key) ? errorText(*error) : QString();
    if (isModelComponent(m_latest) && !wanted->second.empty())
        return tr("The model needs %1. Choose your copy, or download it.")
            .arg(toQt(fs::path(wanted->second).filename()));
    return errorText(*error);
}

void SettingRow::showText(const QString& text) {
    const QSignalBlocker blocker(m_field);
    if (auto* box = qobject_cast<QCheckBox*>(m_field))
        box->setChecked(text == "true");
    else if (auto* combo = qobject_cast<QComboBox*>(m_field))
        combo->setCurrentIndex(combo->findData(text));
    else if (auto* lines = qobject_cast<QPlainTextEdit*>(m_field))
        lines->setPlainText(text);
    else if (auto* line = qobject_cast<QLineEdit*>(m_field))
        line->setText(text == "0" && !meaningOfZero(m_key).isEmpty() ? QString() : text);
}

} // namespace burnish
