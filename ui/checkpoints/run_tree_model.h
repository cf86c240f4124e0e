#pragma once

#include "ui/checkpoints/checkpoint_details.h"

#include <QAbstractItemModel>
#include <deque>

namespace burnish {

// Runs, each with its checkpoints and then its forks, the newest first.
class RunTreeModel : public QAbstractItemModel {
    Q_OBJECT

public:
    enum Column : std::uint8_t {
        Name,
        Samples,
        Likeness,
        Epoch,
        Loss,
        ValLoss,
        Bytes,
        Saved,
        Remarks,
        Action,
        ColumnCount
    };
    static constexpr int thumbnailsRole = Qt::UserRole;
    static constexpr int earlierSamplesRole = Qt::UserRole + 1; // Whether they are of an earlier step than the row.

    // What one click on a row's button does.
    enum class RowAction : std::uint8_t { None, Resume, Fork, Extend, Watch };

    struct Row {
        const RunSummary* run = nullptr;
        const CheckpointSummary* checkpoint = nullptr; // Null in a run's own row.

        const fs::path& folder() const { return checkpoint != nullptr ? checkpoint->folder : run->folder; }
    };

    RunTreeModel();

    void setRuns(std::vector<RunSummary> runs);
    const std::vector<RunSummary>& runs() const { return m_runs; }
    // Valid until the next setRuns().
    Row rowAt(const QModelIndex& index) const;
    QModelIndex indexOf(const fs::path& folder) const;
    bool isDamaged(const Row& row) const;
    // Unlike RunSummary's, this takes verified checksums into account. May be null.
    const CheckpointSummary* newestIntact(const RunSummary& run) const;
    bool forks(const Row& row) const;
    RowAction actionOf(const Row& row) const;

    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& index) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& = {}) const override { return ColumnCount; }
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    struct Node {
        Row row;
        Node* parent = nullptr;
        int rowInParent = 0;
        std::vector<Node*> children;
    };

    const Node& nodeAt(const QModelIndex& index) const;
    void addChild(Node& parent, Node& child);
    QString text(const Row& row, int column) const;
    QString tooltip(const Row& row, int column) const;

    std::vector<RunSummary> m_runs;
    Node m_root;
    std::deque<Node> m_nodes;
    std::map<fs::path, Node*> m_byFolder;
    mutable CheckpointDetails m_details;
};

} // namespace burnish
