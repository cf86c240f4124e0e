#include "ui/charts/overlay_model.h"

#include "runs/run_lock.h"
#include "session/wording.h"
#include "ui/conversions.h"
#include "ui/theme.h"

namespace burnish {

OverlayModel::OverlayModel(ChartBoard& board) : m_board(&board) {
    connect(&m_again, &QTimer::timeout, this, [this] {
        for (const auto& [run, ticked] : m_ticked)
            if (ticked.mayGrow && !ticked.reading.isRunning())
                read(run);
    });
    m_again.start(15'000);
}

void OverlayModel::setRuns(const std::vector<RunSummary>& runs) {
    m_runs = runs;
    std::vector<fs::path> rows;
    for (const RunSummary& run : runs) {
        if (run.folder != m_board->run().folder)
            rows.push_back(run.folder);
        if (run.status == RunStatus::Training && m_ticked.contains(run.folder))
            m_ticked.at(run.folder).mayGrow = true;
    }
    if (rows == m_rows)
        return;
    beginResetModel();
    m_rows = std::move(rows);
    std::erase_if(m_ticked, [&](const auto& entry) { return std::ranges::count(m_rows, entry.first) == 0; });
    endResetModel();
    publish();
}

void OverlayModel::untickAll() {
    beginResetModel();
    m_ticked.clear();
    endResetModel();
    publish();
}

int OverlayModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(m_rows.size());
}

QVariant OverlayModel::data(const QModelIndex& index, int role) const {
    const fs::path& run = m_rows.at(index.row());
    const auto ticked = m_ticked.find(run);
    switch (role) {
    case Qt::DisplayRole:
        return shortName(run);
    case Qt::ToolTipRole:
        return plainTooltip(toQt(run));
    case Qt::CheckStateRole:
        return ticked != m_ticked.end() ? Qt::Checked : Qt::Unchecked;
    case Qt::DecorationRole:
        return ticked != m_ticked.end() ? colour::ofSeries(ticked->second.overlay.colour) : QVariant();
    default:
        return {};
    }
}

bool OverlayModel::setData(const QModelIndex& index, const QVariant& value, int role) {
    if (!index.isValid() || role != Qt::CheckStateRole)
        return false;
    const fs::path run = m_rows.at(index.row());
    if (value.toInt() != Qt::Checked) {
        m_ticked.erase(run);
        publish();
    } else if (!m_ticked.contains(run)) {
        int colour = 2;
        while (std::ranges::any_of(m_ticked, [&](const auto& entry) { return entry.second.overlay.colour == colour; }))
            ++colour;
        Ticked& ticked = m_ticked[run];
        ticked.overlay.colour = colour;
        connect(&ticked.reading, &BackgroundJob::failed, this, &OverlayModel::failed);
        read(run);
    }
    emit dataChanged(index, index);
    return true;
}

Qt::ItemFlags OverlayModel::flags(const QModelIndex& index) const {
    return QAbstractListModel::flags(index).setFlag(Qt::ItemIsUserCheckable, index.isValid());
}

void OverlayModel::read(const fs::path& run) {
    m_ticked.at(run).mayGrow = false;
    m_ticked.at(run).reading.start(
        [run](const auto&) {
            const bool isTraining = holderOf({run}).has_value();
            return std::pair(std::make_shared<const RunHistory>(RunHistory::read(run)), isTraining);
        },
        [this, run](const auto& result) {
            Ticked& ticked = m_ticked.at(run);
            std::tie(ticked.overlay.run, ticked.mayGrow) = result;
            publish();
        });
}

void OverlayModel::publish() {
    std::vector<ChartBoard::Overlay> overlays;
    for (const auto& [run, ticked] : m_ticked)
        if (ticked.overlay.run)
            overlays.push_back(ticked.overlay);
    m_board->setOverlays(std::move(overlays));
}

std::vector<QStringList> differencesOn(const ChartBoard& board) {
    std::vector<QStringList> rows;
    const std::optional<Recipe>& own = board.run().recipe;
    for (qsizetype column = 2; const ChartBoard::Overlay& overlay : board.overlays()) {
        for (const SettingChange& change :
             own ? changesBetween(*own, *overlay.run->recipe) : std::vector<SettingChange>()) {
            auto row =
                std::ranges::find_if(rows, [&](const QStringList& each) { return each.front() == toQt(change.key); });
            if (row == rows.end()) {
                row = rows.emplace(row, std::ssize(board.overlays()) + 2, toQt(describeValue(change.before)));
                row->front() = toQt(change.key);
            }
            (*row)[column] = toQt(describeValue(change.after));
        }
        ++column;
    }
    return rows;
}

} // namespace burnish
