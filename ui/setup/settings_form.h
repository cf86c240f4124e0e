#pragma once

#include "ui/run_setup.h"

#include <QWidget>

class QGridLayout;
class QLabel;
class QLineEdit;
class QListWidget;
class QScrollArea;

namespace burnish {

class SettingRow;

// The recipe's keys: the essential ones with those that are chosen or wanted, one section, or whatever a search finds.
class SettingsForm : public QWidget {
    Q_OBJECT

public:
    // `header` goes above the settings.
    SettingsForm(RunSetup& setup, QLayout* header);

protected:
    void resizeEvent(QResizeEvent*) override { showSettings(); }

private:
    bool isSearching() const;
    bool isEssential(const Setting& setting) const; // And shown as such.
    bool isWanted(const Setting& setting) const;
    QString titleOf(const Setting& setting) const;
    void showAnew();
    void showSections(const std::vector<Setting>& settings);
    void showSettings();
    SettingRow* rowFor(const Setting& setting); // Makes it if need be.
    void layOut(const std::vector<Setting>& settings, int columns);

    RunSetup* m_setup;
    QLineEdit* m_search;
    QListWidget* m_sections;
    QLabel* m_none;
    QGridLayout* m_grid;
    QScrollArea* m_scroller = nullptr;
    std::map<std::string, SettingRow*> m_rows; // They stay until the view changes, so none vanishes mid-edit.
    std::vector<QLabel*> m_headings;
    std::string m_layout; // What the grid was last laid out for.
};

} // namespace burnish
