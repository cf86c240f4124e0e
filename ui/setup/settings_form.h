#pragma once

#include "ui/run_setup.h"

#include <QWidget>

class QBoxLayout;
class QLabel;
class QLineEdit;
class QPushButton;
class QScrollArea;

namespace burnish {

class SettingRow;

// The recipe's keys: the essential ones and those that are chosen or wanted, or whatever a search finds.
class SettingsForm : public QWidget {
    Q_OBJECT

public:
    explicit SettingsForm(RunSetup& setup);

private:
    struct Line {
        QLabel* heading = nullptr; // It shows where a section begins.
        SettingRow* row = nullptr;
    };

    void search();
    void showSettings();
    bool isWanted(const Setting& setting) const;
    Line addLine(const Setting& setting, int place);

    RunSetup* m_setup;
    QLineEdit* m_search;
    QPushButton* m_all;
    QLabel* m_none;
    QBoxLayout* m_rows;
    QScrollArea* m_scroller = nullptr;
    std::map<std::string, Line> m_lines; // One stays until the search changes, so that none goes while it is edited.
};

} // namespace burnish
