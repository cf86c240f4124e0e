#include "ui/charts/overlay_model.h"

#include "runs/run_lock.h"
#include "session/display_text.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"

namespace burnish {

OverlayModel::OverlayModel(RunChartsModel& chartState) : m_chartState(&chartState) {
    connect(&m_poll, &QTimer::timeout, this, [this] {
        for (const auto& [run, checked] : m_checked)
            if (checked.mayGrow && !checked.reading.isRunning())
                read(run);
    });
    m_poll.start(15'000);
}

void OverlayModel::setRuns(const std::vector<RunSummary>& runs) {
    m_runs = runs;
    std::vector<fs::path> rows;
    std::map<fs::path, std::string> names;
    for (const RunSummary& run : runs) {
        names[run.folder] = run.name;
        if (run.folder != m_chartState->run().folder)
            rows.push_back(run.folder);
        if (run.status == RunStatus::Training && m_checked.contains(run.folder))
            m_checked.at(run.folder).mayGrow = true;
    }
    m_chartState->setNames(std::move(names));
    if (rows == m_rows) {
        if (!rows.empty())
            emit dataChanged(index(0), index(rowCount() - 1), {Qt::DisplayRole});
        return;
    }
    beginResetModel();
    m_rows = std::move(rows);
    std::erase_if(m_checked, [&](const auto& entry) { return std::ranges::count(m_rows, entry.first) == 0; });
    endResetModel();
    publish();
}

void OverlayModel::uncheckAll() {
    beginResetModel();
    m_checked.clear();
    endResetModel();
    publish();
}

int OverlayModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_rows.size());
}

QVariant OverlayModel::data(const QModelIndex& index, int role) const {
    const fs::path& run = m_rows.at(index.row());
    const auto checked = m_checked.find(run);
    switch (role) {
    case Qt::DisplayRole:
        return shortName(m_chartState->nameOf(run));
    case Qt::ToolTipRole:
        return plainTooltip(toQt(run));
    case Qt::CheckStateRole:
        return checked != m_checked.end() ? Qt::Checked : Qt::Unchecked;
    case Qt::DecorationRole:
        return checked != m_checked.end() ? colour::ofSeries(checked->second.overlay.colour) : QVariant();
    default:
        return {};
    }
}

bool OverlayModel::setData(const QModelIndex& index, const QVariant& value, int role) {
    if (!index.isValid() || role != Qt::CheckStateRole)
        return false;
    const fs::path run = m_rows.at(index.row());
    if (value.toInt() != Qt::Checked) {
        m_checked.erase(run);
        publish();
    } else if (!m_checked.contains(run)) {
        int colour = 2;
        while (std::ranges::any_of(m_checked, [&](const auto& entry) { return entry.second.overlay.colour == colour; }))
            ++colour;
        CheckedRun& checked = m_checked[run];
        checked.overlay.colour = colour;
        connect(&checked.reading, &BackgroundJob::failed, this, &OverlayModel::failed);
        read(run);
    }
    emit dataChanged(index, index);
    return true;
}

Qt::ItemFlags OverlayModel::flags(const QModelIndex& index) const {
    return QAbstractListModel::flags(index).setFlag(Qt::ItemIsUserCheckable, index.isValid());
}

void OverlayModel::read(const fs::path& run) {
    m_checked.at(run).mayGrow = false;
    m_checked.at(run).reading.start(
        [run](const auto&) {
            const bool isTraining = holderOf({run}).has_value();
            return std::pair(std::make_shared<const RunHistory>(RunHistory::read(run)), isTraining);
        },
        [this, run](const auto& result) {
            CheckedRun& checked = m_checked.at(run);
            std::tie(checked.overlay.run, checked.mayGrow) = result;
            publish();
        });
}

void OverlayModel::publish() {
    std::vector<RunChartsModel::Overlay> overlays;
    for (const auto& [run, checked] : m_checked)
        if (checked.overlay.run)
            overlays.push_back(checked.overlay);
    m_chartState->setOverlays(std::move(overlays));
}

std::vector<QStringList> settingDifferences(const RunChartsModel& chartState) {
    std::vector<QStringList> rows;
    const std::optional<Recipe>& own = chartState.run().recipe;
    for (qsizetype column = 2; const RunChartsModel::Overlay& overlay : chartState.overlays()) {
        for (const SettingChange& change :
             own ? changesBetween(*own, *overlay.run->recipe) : std::vector<SettingChange>()) {
            auto row =
                std::ranges::find_if(rows, [&](const QStringList& each) { return each.front() == toQt(change.key); });
            if (row == rows.end()) {
                row = rows.emplace(row, std::ssize(chartState.overlays()) + 2, toQt(describeValue(change.before)));
                row->front() = toQt(change.key);
            }
            (*row)[column] = toQt(describeValue(change.after));
        }
        ++column;
    }
    return rows;
}

} // namespace burnish
