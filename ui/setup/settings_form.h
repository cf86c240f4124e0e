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
        QLabel* heading = nullptr; // Visible only on a section's first row.
        SettingRow* row = nullptr;
    };

    void search();
    void showSettings();
    bool isWanted(const Setting& setting) const;
    Line addLine(const Setting& setting, int index);

    RunSetup* m_setup;
    QLineEdit* m_search;
    QPushButton* m_all;
    QLabel* m_none;
    QBoxLayout* m_rows;
    QScrollArea* m_scroller = nullptr;
    std::map<std::string, Line> m_lines; // Rows stay until the search changes, so none vanishes mid-edit.
};

} // namespace burnish
