#pragma once

#include "session/plan_views.h"

#include <QAbstractItemModel>
#include <set>

namespace burnish {

// A model's layers as a tree, with ticks for those of one group. Ticking rewrites that group's patterns.
class LayerTreeModel : public QAbstractItemModel {
    Q_OBJECT

public:
    enum Column : std::uint8_t { Name, Values, Trained, Groups, ColumnCount };

    void setLayers(const std::vector<LayerInfo>& layers);
    // `current` is the index of the group being edited.
    void setGroups(const std::vector<Group>& groups, int current);
    void setLocked(bool locked) { m_locked = locked; }
    // By its whole name, such as "unet.mid_block".
    QModelIndex indexOf(const std::string& name) const;

    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& index) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& = {}) const override { return ColumnCount; }
    QVariant data(const QModelIndex& index, int role) const override;
    bool setData(const QModelIndex& index, const QVariant& value, int role) override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    Qt::ItemFlags flags(const QModelIndex& index) const override;

signals:
    void groupsEdited(const std::vector<Group>& groups);

private:
    // Totals for a node's subtree.
    struct Tally {
        int64_t values = 0;
        int64_t trained = 0;
        int suitable = 0; // For the current group's method.
        int free = 0;     // Suitable, and claimed by no other group in the same steps.
        int ticked = 0;
        std::set<std::string> groups;
    };
    struct Node {
        std::string name;
        Node* parent = nullptr;
        int row = 0;
        std::vector<Node*> children;
        const LayerInfo* layer = nullptr;
        Tally tally;
    };
    using Names = std::set<std::string>;

    const Node& nodeAt(const QModelIndex& index) const;
    Node& nodeNamed(const std::string& name);
    Tally tallyOf(const LayerInfo& layer) const;
    void recount(Node& node);
    Names suitableMatches(const std::string& pattern) const;
    std::vector<std::string> patternsFor(const Names& ticked) const;
    void cover(const Node& node, const Names& ticked, const Names& covered, std::vector<std::string>& patterns) const;

    std::vector<LayerInfo> m_layers;
    std::vector<Group> m_groups;
    int m_current = -1;
    bool m_locked = false;
    Node m_root;
    std::map<std::string, Node> m_nodes;
};

} // namespace burnish
