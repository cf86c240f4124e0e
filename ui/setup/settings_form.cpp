#include "ui/setup/settings_form.h"

#include "ui/qt_conversions.h"
#include "ui/setup/setting_row.h"
#include "ui/setup/settings_search.h"
#include "ui/widgets/factories.h"

#include <QShortcut>
#include <QTimer>

namespace burnish {

SettingsForm::SettingsForm(RunSetup& setup)
    : m_setup(&setup), m_search(lineEdit(tr("Search all settings"), "settingSearch")),
      m_all(button(tr("Show all"), "allSettings", "chip")),
      m_none(centred(paragraph(tr("No setting has these words. The model is chosen at the top of the window, and the "
                                  "images on the Data page."),
                               "quiet"))),
      m_rows(column({}, 6)) {
    m_all->setCheckable(true);
    QBoxLayout* rows = column({m_rows, m_none, Grow()}, 0);
    rows->setContentsMargins(0, 0, 4, 0);
    m_scroller = scrollArea(rows);
    setLayout(column({row({Grow{m_search}, m_all}, 4), Grow{m_scroller}}, 8));

    connect(new QShortcut(QKeySequence::Find, this), &QShortcut::activated, m_search, [this] {
        m_search->setFocus();
        m_search->selectAll();
    });
    connect(m_search, &QLineEdit::textChanged, this, &SettingsForm::search);
    connect(m_all, &QPushButton::toggled, this, &SettingsForm::search);
    connect(&setup, &RunSetup::changed, this, &SettingsForm::showSettings);
}

void SettingsForm::search() {
    discardWidgets(*m_rows);
    m_lines.clear();
    showSettings();
}

bool SettingsForm::isWanted(const Setting& setting) const {
    if (m_setup->invalidInputs().contains(setting.key) || m_setup->wanted().contains(setting.key))
        return true;
    const bool isShown = m_lines.contains(setting.key);
    if (!m_search->text().trimmed().isEmpty())
        return isShown || matches(setting, m_search->text());
    if (setting.isChosen || (isShown && m_lines.at(setting.key).row->isAncestorOf(window()->focusWidget())))
        return true;
    return setting.applies && !m_setup->plan().unusedKeys.contains(setting.key) &&
           (isShown || m_all->isChecked() || setting.isBasic);
}

SettingsForm::Line SettingsForm::addLine(const Setting& setting, int index) {
    const Line line{elidedLabel("heading", Qt::ElideMiddle), new SettingRow(*m_setup, setting)};
    line.heading->setFixedHeight(26);
    m_rows->insertWidget(index, widgetWithLayout(column({line.heading, line.row}, 2)));
    line.row->parentWidget()->ensurePolished(); // Now, and not all at once when the page is first shown.
    line.row->parentWidget()->show();
    if (m_setup->wanted().contains(setting.key)) // Once it has been laid out.
        QTimer::singleShot(50, line.row, [this, line] { m_scroller->ensureWidgetVisible(line.row); });
    return m_lines[setting.key] = line;
}

void SettingsForm::showSettings() {
    std::vector<Setting> settings = formSettingsOf(m_setup->choices());
    std::erase_if(settings, [this](const Setting& setting) { return !isWanted(setting); });
    sortByRelevance(settings, m_search->text());
    std::erase_if(m_lines, [&](const auto& entry) {
        if (std::ranges::count(settings, entry.first, &Setting::key) > 0)
            return false;
        discard(entry.second.row->parentWidget());
        return true;
    });

    QString above;
    for (int index = 0; const Setting& setting : settings) {
        const Line line = m_lines.contains(setting.key) ? m_lines.at(setting.key) : addLine(setting, index);
        const QString section = toQt(setting.section);
        line.heading->setText(section);
        line.heading->setVisible(std::exchange(above, section) != section);
        line.row->showSetting(setting);
        line.row->setEnabled(!m_setup->isLocked() && (m_setup->knowsLayers() || !setting.key.starts_with("groups.")));
        ++index;
    }
    m_none->setVisible(settings.empty());
}

} // namespace burnish
