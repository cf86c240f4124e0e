#pragma once

#include "ui/run_setup.h"

#include <QWidget>

class QLabel;
class QPushButton;

namespace burnish {

// One key of the form: its title, a field that suits it, a reset, and its help or what is wrong with it.
class SettingRow : public QWidget {
    Q_OBJECT

public:
    // One that `isBrief` has its help in a tooltip.
    SettingRow(RunSetup& setup, const Setting& setting, bool isBrief);

    void showSetting(const Setting& setting, const QString& title);

private:
    QWidget* makeField(const Setting& setting);
    void chooseComponent();
    void submit(const QString& text);
    QString errorText(const Error& error) const;
    QString planErrorText() const;
    void showText(const QString& text);

    RunSetup* m_setup;
    std::string m_key;
    bool m_isBrief;
    QLabel* m_title;
    QWidget* m_field;
    QPushButton* m_reset;
    QLabel* m_help;
    std::optional<std::string> m_canonicalText; // The parsed form of the typed text, which is left as typed.
    Setting m_latest;
    Setting m_before; // As it was when the typing began.
    bool m_isSubmitting = false;
};

} // namespace burnish
