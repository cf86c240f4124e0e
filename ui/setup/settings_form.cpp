#include "ui/setup/settings_form.h"

#include "core/text.h"
#include "ui/qt_conversions.h"
#include "ui/setup/setting_row.h"
#include "ui/setup/settings_search.h"
#include "ui/widgets/factories.h"

#include <QGridLayout>
#include <QListWidget>
#include <QShortcut>
#include <QTimer>
#include <ranges>

namespace burnish {
namespace {

constexpr int sectionsWidth = 184;
constexpr int gridCells = 30; // It divides into any number of columns that is used.

size_t itemIndexOf(const Setting& setting) {
    return std::stoul(split(setting.key, '.').at(1));
}

using EssentialPlace = std::tuple<ptrdiff_t, size_t, bool>;

// After any frozen adapters, a line for what the run is, one for its groups, each led by its learning rate, and one for
// its length.
EssentialPlace essentialPlace(const Setting& setting) {
    static const std::vector<std::string> starts{"model.adapters", "name",          "data.", "resolution",
                                                 "optimizer.",     "groups.",       "steps", "epochs",
                                                 "batch_size",     "preview.every", "save."};
    const auto start =
        std::ranges::find_if(starts, [&](const std::string& each) { return setting.key.starts_with(each); });
    return {start - starts.begin(), setting.key.starts_with("groups.") ? itemIndexOf(setting) : 0,
            !setting.key.ends_with(".lr")};
}

int essentialCells(const Setting& setting) {
    if (!setting.key.starts_with("groups."))
        return gridCells / 5;
    return setting.key.ends_with(".lr") ? 7 : 4;
}

} // namespace

SettingsForm::SettingsForm(RunSetup& setup, QLayout* header)
    : m_setup(&setup), m_search(lineEdit(tr("Search all settings"), "settingSearch")),
      m_sections(named(new QListWidget, "settingSections", tr("Sections of the settings"))),
      m_none(centred(paragraph(tr("No setting has these words. The model is chosen at the top of the window, and the "
                                  "images on the Data page."),
                               "quiet"))),
      m_grid(new QGridLayout) {
    setStyleClass(m_sections, "sections");
    m_sections->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    m_sections->setTextElideMode(Qt::ElideMiddle);
    m_sections->addItem(tr("Essentials"));
    m_sections->setCurrentRow(0);
    m_grid->setHorizontalSpacing(12);
    m_grid->setVerticalSpacing(10);
    for (int cell = 0; cell < gridCells; ++cell)
        m_grid->setColumnStretch(cell, 1);
    QBoxLayout* rows = column({m_grid, m_none, Grow()}, 0);
    rows->setContentsMargins(0, 0, 4, 0);
    m_scroller = scrollArea(rows);
    m_scroller->widget()->setMaximumWidth(1500); // Wider fields would only be harder to scan.
    QWidget* side = widgetWithLayout(column({m_search, Grow{m_sections}}, 8));
    side->setFixedWidth(sectionsWidth);
    setLayout(row({side, Grow{column({header, Grow{m_scroller}}, 8)}}, 20));
    layout()->setContentsMargins(0, 10, 0, 0);

    connect(new QShortcut(QKeySequence::Find, this), &QShortcut::activated, m_search, [this] {
        m_search->setFocus();
        m_search->selectAll();
    });
    connect(m_search, &QLineEdit::textChanged, this, &SettingsForm::showAnew);
    connect(m_sections, &QListWidget::currentRowChanged, this, &SettingsForm::showAnew);
    connect(m_sections, &QListWidget::clicked, m_search, &QLineEdit::clear);
    connect(&setup, &RunSetup::changed, this, &SettingsForm::showSettings);
}

bool SettingsForm::isSearching() const {
    return !m_search->text().trimmed().isEmpty();
}

bool SettingsForm::isEssential(const Setting& setting) const {
    const bool hasAdapters = setting.key == frozenAdaptersKey && !(setting.text + setting.defaultText).empty();
    return (setting.isBasic || hasAdapters) && !isSearching() && m_sections->currentRow() == 0 &&
           !(setting.key.starts_with("data.") && m_setup->choices().recipe().data.at(itemIndexOf(setting)).prior);
}

bool SettingsForm::isWanted(const Setting& setting) const {
    if (m_setup->invalidInputs().contains(setting.key) || m_setup->wanted().contains(setting.key))
        return true;
    const bool isShown = m_rows.contains(setting.key);
    if (isSearching())
        return isShown || matches(setting, m_search->text());
    const bool inSection = m_sections->currentRow() > 0;
    if (inSection && m_sections->currentItem()->text() != toQt(setting.section))
        return false;
    const bool isOnDataPage = !inSection && setting.key.starts_with("data.");
    if ((setting.isChosen && !isOnDataPage) ||
        (isShown && m_rows.at(setting.key)->isAncestorOf(window()->focusWidget())))
        return true;
    return setting.applies && !m_setup->plan().unusedKeys.contains(setting.key) &&
           ((isShown && !isOnDataPage) || inSection || isEssential(setting));
}

// The essentials have no headings to tell one group or dataset from another.
QString SettingsForm::titleOf(const Setting& setting) const {
    const Recipe& recipe = m_setup->choices().recipe();
    std::string owner;
    if (isEssential(setting) && setting.key.ends_with(".lr") && recipe.groups.size() > 1)
        owner = recipe.groups.at(itemIndexOf(setting)).name;
    else if (isEssential(setting) && setting.key.starts_with("data.") && recipe.data.size() > 1)
        owner = recipe.data.at(itemIndexOf(setting)).path.filename();
    return toQt(owner.empty() ? setting.title : concat(setting.title, ": ", owner));
}

void SettingsForm::showAnew() {
    for (const auto& [key, settingRow] : std::exchange(m_rows, {}))
        discard(settingRow);
    m_layout.clear();
    showSettings();
}

void SettingsForm::showSections(const std::vector<Setting>& settings) {
    QStringList titles{m_sections->item(0)->text()};
    for (const Setting& setting : settings)
        if (!m_setup->plan().unusedKeys.contains(setting.key) && !titles.contains(toQt(setting.section)))
            titles << toQt(setting.section);
    const QSignalBlocker blocker(m_sections);
    // A group that is being renamed keeps its row.
    const auto current = titles.size() == m_sections->count()
                             ? m_sections->currentRow()
                             : static_cast<int>(titles.indexOf(m_sections->currentItem()->text()));
    while (m_sections->count() > titles.size())
        delete m_sections->item(m_sections->count() - 1);
    while (m_sections->count() < titles.size())
        m_sections->addItem(QString());
    for (int index = 0; index < titles.size(); ++index)
        m_sections->item(index)->setText(titles[index]);
    if (current != m_sections->currentRow())
        m_sections->setCurrentRow(std::max(0, current));
}

void SettingsForm::showSettings() {
    std::vector<Setting> settings = formSettingsOf(m_setup->choices());
    showSections(settings);
    std::erase_if(settings, [this](const Setting& setting) { return !isWanted(setting); });
    sortByRelevance(settings, m_search->text());
    std::multimap<EssentialPlace, Setting> placed; // Equal places keep their order.
    for (const Setting& setting : settings)
        placed.emplace(isEssential(setting) ? essentialPlace(setting) : EssentialPlace(PTRDIFF_MAX, 0, false), setting);
    std::ranges::move(placed | std::views::values, settings.begin());
    std::erase_if(m_rows, [&](const auto& entry) {
        if (std::ranges::count(settings, entry.first, &Setting::key) > 0)
            return false;
        discard(entry.second);
        return true;
    });

    const int columns = width() > 1700 ? 3 : 2;
    std::string layout = toText(columns);
    for (const Setting& setting : settings)
        layout += concat("\n", setting.key, setting.section, isEssential(setting) ? "*" : "");
    if (std::exchange(m_layout, layout) != layout)
        layOut(settings, columns);
    for (const Setting& setting : settings) {
        SettingRow& settingRow = *m_rows.at(setting.key);
        settingRow.showSetting(setting, titleOf(setting));
        settingRow.setEnabled(!m_setup->isLocked() && (m_setup->knowsLayers() || !setting.key.starts_with("groups.")));
    }
    m_none->setVisible(settings.empty());
}

SettingRow* SettingsForm::rowFor(const Setting& setting) {
    SettingRow*& settingRow = m_rows[setting.key];
    if (settingRow != nullptr)
        return settingRow;
    settingRow = new SettingRow(*m_setup, setting, isEssential(setting) && setting.key != promptsKey);
    if (m_setup->wanted().contains(setting.key)) // Once it has been laid out.
        QTimer::singleShot(50, settingRow, [this, settingRow] { m_scroller->ensureWidgetVisible(settingRow); });
    return settingRow;
}

void SettingsForm::layOut(const std::vector<Setting>& settings, int columns) {
    std::ranges::for_each(std::exchange(m_headings, {}), discard);
    while (const QLayoutItem* item = m_grid->takeAt(0))
        delete item;
    int cell = 0;
    const auto place = [&](QWidget* widget, int span) {
        if (cell % gridCells + span > gridCells)
            cell += gridCells - cell % gridCells;
        m_grid->addWidget(widget, cell / gridCells, cell % gridCells, 1, span);
        widget->ensurePolished(); // Now, and not all at once when the page is first shown.
        widget->show();
        cell += span;
    };

    std::string section;
    QWidget* previous = m_sections;
    for (const Setting& setting : settings) {
        const bool essential = isEssential(setting);
        if (!essential && std::exchange(section, setting.section) != setting.section) {
            QLabel* heading = m_headings.emplace_back(elidedLabel("heading", Qt::ElideMiddle));
            heading->setText(toQt(section));
            heading->setFixedHeight(28);
            place(heading, gridCells);
        }
        SettingRow* settingRow = rowFor(setting);
        if (essential && (setting.key == "groups.0.lr" || setting.key == "steps"))
            cell += (gridCells - cell % gridCells) % gridCells;
        if (setting.key == promptsKey || setting.key == frozenAdaptersKey)
            place(settingRow, gridCells);
        else
            place(settingRow, essential ? essentialCells(setting) : gridCells / columns);
        for (QWidget* field : settingRow->findChildren<QWidget*>())
            if ((field->focusPolicy() & Qt::TabFocus) != 0 && settingRow->isAncestorOf(field))
                setTabOrder(std::exchange(previous, field), field);
    }
}

} // namespace burnish
