#include "ui/playground/checkpoint_picker.h"

#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/tables.h"

#include <QListView>
#include <ranges>

namespace burnish {
namespace {

QString pickerTextOf(const CheckpointSummary& checkpoint) {
    QStringList words{CheckpointPicker::tr("Step %L1").arg(checkpoint.step),
                      checkpoint.recommendation.empty() ? QString() : CheckpointPicker::tr("recommended"),
                      checkpoint.best ? CheckpointPicker::tr("best") : QString(),
                      checkpoint.notes.pinned ? CheckpointPicker::tr("pinned") : QString()};
    words.removeAll({});
    return words.join(", ");
}

} // namespace

CheckpointPicker::CheckpointPicker(const RunLibrary& library)
    : m_library(&library), m_list(checkList(m_rows, tr("Runs and checkpoints"), "playCheckpoints")) {
    m_list->setTextElideMode(Qt::ElideMiddle);
    setLayout(column({m_list}));
    connect(&library, &RunLibrary::listed, this, &CheckpointPicker::showRuns);
    connect(&m_rows, &QStandardItemModel::itemChanged, this, &CheckpointPicker::toggle);
}

void CheckpointPicker::showRuns(const std::vector<RunSummary>& runs) {
    std::vector<Entry> entries;
    for (const RunSummary& run : runs) {
        if (const CheckpointSummary* usual = run.recommendedOrNewest())
            entries.push_back({run.folder, usual->folder, usual->step, toQt(run.name), true});
        for (const CheckpointSummary& checkpoint : run.checkpoints)
            if (checkpoint.isWhole())
                entries.push_back({run.folder, checkpoint.folder, checkpoint.step, pickerTextOf(checkpoint)});
    }
    if (std::exchange(m_entries, entries) == entries)
        return;
    if (m_followsNewestRun && !entries.empty())
        m_chosen = m_expanded = {entries.front().run};
    m_isShowing = true;
    m_rows.setRowCount(static_cast<int>(entries.size()));
    for (int index = 0; const Entry& entry : entries) {
        auto* item = new QStandardItem(entry.text);
        QFont font = m_list->font();
        font.setWeight(entry.isRun ? QFont::DemiBold : QFont::Normal);
        item->setFont(font);
        item->setData(entry.isRun ? 0 : 20, indentRole);
        item->setCheckable(true);
        item->setToolTip(plainTooltip(entry.text));
        m_rows.setItem(index++, item);
    }
    showTicks();
}

bool CheckpointPicker::isTicked(const Entry& entry) const {
    return std::ranges::any_of(m_entries, [&](const Entry& each) {
        return each.run == entry.run && (entry.isRun || each.checkpoint == entry.checkpoint) &&
               m_chosen.contains(each.isRun ? each.run : each.checkpoint);
    });
}

void CheckpointPicker::toggle(const QStandardItem* item) {
    if (m_isShowing)
        return;
    const Entry& entry = m_entries.at(item->row());
    const bool isOn = item->checkState() == Qt::Checked;
    m_followsNewestRun = false;
    for (const Entry& each : m_entries) {
        if (each.run == entry.run && each.isRun && m_chosen.erase(each.run) > 0)
            m_chosen.insert(each.checkpoint);
        if (each.run == entry.run && !isOn && (entry.isRun || each.checkpoint == entry.checkpoint))
            m_chosen.erase(each.checkpoint);
    }
    if (isOn) {
        m_chosen.insert(entry.isRun ? entry.run : entry.checkpoint);
        m_expanded.insert(entry.run);
    } else if (entry.isRun) {
        m_expanded.erase(entry.run);
    }
    showTicks();
}

void CheckpointPicker::showTicks() {
    m_isShowing = true;
    for (int index = 0; const Entry& entry : m_entries) {
        const bool isExpanded = m_expanded.contains(entry.run);
        m_rows.item(index)->setCheckState(isExpanded && isTicked(entry) ? Qt::Checked : Qt::Unchecked);
        m_list->setRowHidden(index++, !entry.isRun && !isExpanded);
    }
    m_isShowing = false;
    emit changed();
}

std::vector<XyGrid::Checkpoint> CheckpointPicker::ticked() const {
    std::vector<XyGrid::Checkpoint> all;
    ptrdiff_t inRun = 0;
    for (int index = 0; const Entry& entry : m_entries) {
        const bool isOn = m_rows.item(index++)->checkState() == Qt::Checked;
        if (entry.isRun)
            inRun = 0;
        else if (isOn)
            all.insert(all.begin() + inRun++, {entry.checkpoint, m_library->nameOf(entry.run), entry.step});
    }
    return all;
}

void CheckpointPicker::tickOnly(const std::vector<fs::path>& runsOrCheckpoints) {
    m_followsNewestRun = false;
    m_chosen = m_expanded = {runsOrCheckpoints.begin(), runsOrCheckpoints.end()};
    std::ranges::transform(runsOrCheckpoints, std::inserter(m_expanded, m_expanded.end()), runOf);
    showTicks();
    if (const auto first =
            std::ranges::find_if(m_entries, [&](const Entry& each) { return m_expanded.contains(each.run); });
        first != m_entries.end())
        m_list->scrollTo(m_rows.index(static_cast<int>(first - m_entries.begin()), 0), QListView::PositionAtTop);
}

void CheckpointPicker::tickSpread(size_t count) {
    const fs::path run = runOf(ticked().at(0).folder);
    std::vector<fs::path> all;
    for (const Entry& entry : m_entries)
        if (entry.run == run && !entry.isRun)
            all.push_back(entry.checkpoint);
    std::vector<fs::path> spread;
    for (size_t share = 1; share <= count; ++share)
        spread.push_back(all.at((all.size() * share - 1) / count));
    tickOnly(spread);
}

} // namespace burnish
