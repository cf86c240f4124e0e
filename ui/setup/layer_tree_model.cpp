#include "ui/setup/layer_tree_model.h"

#include "core/glob.h"
#include "core/text.h"
#include "ui/qt_conversions.h"
#include "ui/setup/forecast_text.h"
#include "ui/theme.h"

#include <numeric>

namespace burnish {
namespace {

bool suits(const Group& group, const LayerInfo& layer) {
    return group.method == methods::full() || (group.isAdapter() && !layer.adaptableShape.empty());
}

int64_t trainedParameters(const Group& group, const LayerInfo& layer) {
    if (group.method == methods::full())
        return layer.values;
    int64_t values = 0;
    for (const auto& [suffix, shape] : group.method->shapes(group, layer.adaptableShape))
        values += std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
    return values;
}

bool overlap(const Group& a, const Group& b) {
    return a.fromStep < b.lastStep() && b.fromStep < a.lastStep();
}

} // namespace

LayerTreeModel::Node& LayerTreeModel::nodeNamed(const std::string& name) {
    const auto [entry, isNew] = m_nodes.try_emplace(name, Node{name});
    Node& node = entry->second;
    if (isNew) {
        const size_t dot = name.rfind('.');
        node.parent = dot == std::string::npos ? &m_root : &nodeNamed(name.substr(0, dot));
        node.row = static_cast<int>(node.parent->children.size());
        node.parent->children.push_back(&node);
    }
    return node;
}

void LayerTreeModel::setLayers(const std::vector<LayerInfo>& layers) {
    if (layers == m_layers)
        return;
    beginResetModel();
    m_layers = layers;
    m_root = {};
    m_nodes.clear();
    std::vector<const LayerInfo*> ordered;
    ordered.reserve(m_layers.size());
    for (const LayerInfo& layer : m_layers)
        ordered.push_back(&layer);
    std::ranges::sort(ordered, naturallyBefore, &LayerInfo::name);
    for (const LayerInfo* layer : ordered)
        nodeNamed(layer->name).layer = layer;
    m_groups.clear();
    m_current = -1;
    endResetModel();
    recount(m_root);
}

void LayerTreeModel::setGroups(const std::vector<Group>& groups, int current) {
    if (groups == m_groups && current == m_current)
        return;
    m_groups = groups;
    m_current = current;
    recount(m_root);
}

LayerTreeModel::Tally LayerTreeModel::tallyOf(const LayerInfo& layer) const {
    Tally tally{.values = layer.values};
    const Group* current = m_current >= 0 ? &m_groups.at(m_current) : nullptr;
    tally.suitable = tally.free = current != nullptr && suits(*current, layer) ? 1 : 0;
    for (const Group& group : m_groups) {
        if (!suits(group, layer) || std::ranges::none_of(group.match, [&](const std::string& pattern) {
                return matchesGlob(pattern, layer.name);
            }))
            continue;
        tally.groups.insert(group.name);
        tally.trained = trainedParameters(group, layer);
        if (&group == current)
            tally.ticked = 1;
        else if (current != nullptr && overlap(group, *current))
            tally.free = 0;
    }
    tally.free |= tally.ticked; // So that a layer that two groups claim can be unticked.
    return tally;
}

void LayerTreeModel::recount(Node& node) {
    Tally& sum = node.tally = node.layer != nullptr ? tallyOf(*node.layer) : Tally();
    for (Node* child : node.children) {
        recount(*child);
        sum.values += child->tally.values;
        sum.trained += child->tally.trained;
        sum.suitable += child->tally.suitable;
        sum.free += child->tally.free;
        sum.ticked += child->tally.ticked;
        sum.groups.insert(child->tally.groups.begin(), child->tally.groups.end());
    }
    if (!node.children.empty())
        emit dataChanged(createIndex(0, 0, node.children.front()),
                         createIndex(node.children.back()->row, ColumnCount - 1, node.children.back()));
}

LayerTreeModel::Names LayerTreeModel::suitableMatches(const std::string& pattern) const {
    Names names;
    for (const LayerInfo& layer : m_layers)
        if (suits(m_groups.at(m_current), layer) && matchesGlob(pattern, layer.name))
            names.insert(layer.name);
    return names;
}

// Adds patterns for the ticked layers not yet covered, using the largest subtrees that are fully ticked.
void LayerTreeModel::cover(const Node& node, const Names& ticked, const Names& covered,
                           std::vector<std::string>& patterns) const {
    const auto isInside = [&](const std::string& name) {
        return name == node.name || name.starts_with(node.name + ".");
    };
    if (std::ranges::count_if(ticked, isInside) == std::ranges::count_if(covered, isInside))
        return;
    if (std::ranges::count_if(ticked, isInside) == node.tally.suitable) {
        std::erase_if(patterns, isInside);
        patterns.push_back(node.children.empty() ? node.name : node.name + ".*");
        return;
    }
    for (const Node* child : node.children)
        cover(*child, ticked, covered, patterns);
}

// Existing patterns that match only ticked layers are kept as written.
std::vector<std::string> LayerTreeModel::patternsFor(const Names& ticked) const {
    std::vector<std::string> patterns;
    Names covered;
    for (const std::string& pattern : m_groups.at(m_current).match) {
        if (Names names = suitableMatches(pattern); !names.empty() && std::ranges::includes(ticked, names)) {
            patterns.push_back(pattern);
            covered.merge(names);
        }
    }
    for (const Node* component : m_root.children)
        cover(*component, ticked, covered, patterns);
    return patterns;
}

bool LayerTreeModel::setData(const QModelIndex& index, const QVariant& value, int role) {
    if (role != Qt::CheckStateRole || !flags(index).testFlag(Qt::ItemIsUserCheckable))
        return false;
    const std::string& branch = nodeAt(index).name;
    Names ticked;
    for (const auto& [name, node] : m_nodes) {
        const bool isInside = name == branch || name.starts_with(branch + ".");
        if (node.layer != nullptr &&
            (isInside ? value.toInt() == Qt::Checked && node.tally.free > 0 : node.tally.ticked > 0))
            ticked.insert(name);
    }
    std::vector<Group> groups = m_groups;
    groups.at(m_current).match = patternsFor(ticked);
    setGroups(groups, m_current);
    emit groupsEdited(groups);
    return true;
}

const LayerTreeModel::Node& LayerTreeModel::nodeAt(const QModelIndex& index) const {
    return index.isValid() ? *static_cast<const Node*>(index.constInternalPointer()) : m_root;
}

QModelIndex LayerTreeModel::indexOf(const std::string& name) const {
    const auto found = m_nodes.find(name);
    return found != m_nodes.end() ? createIndex(found->second.row, 0, &found->second) : QModelIndex();
}

QModelIndex LayerTreeModel::index(int row, int column, const QModelIndex& parent) const {
    return hasIndex(row, column, parent) ? createIndex(row, column, nodeAt(parent).children.at(row)) : QModelIndex();
}

QModelIndex LayerTreeModel::parent(const QModelIndex& index) const {
    return index.isValid() ? indexOf(nodeAt(index).parent->name) : QModelIndex();
}

int LayerTreeModel::rowCount(const QModelIndex& parent) const {
    return parent.column() > 0 ? 0 : static_cast<int>(nodeAt(parent).children.size());
}

QVariant LayerTreeModel::data(const QModelIndex& index, int role) const {
    const Node& node = nodeAt(index);
    const Tally& tally = node.tally;
    if (role == Qt::CheckStateRole && index.column() == Name && tally.free > 0) {
        if (tally.ticked == 0)
            return Qt::Unchecked;
        return tally.ticked == tally.free ? Qt::Checked : Qt::PartiallyChecked;
    }
    if (role == Qt::TextAlignmentRole && (index.column() == Values || index.column() == Trained))
        return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
    if (role == Qt::ForegroundRole && (tally.free == 0 || index.column() == Values || index.column() == Groups))
        return colour::quiet;
    if (role == Qt::ToolTipRole && tally.free == 0 && m_current >= 0)
        return tally.suitable > 0 ? tr("Another group trains this. Choose that group to change it.")
                                  : tr("Norms and embeddings cannot take an adapter.");
    if (role != Qt::DisplayRole)
        return {};
    const std::array<QString, ColumnCount> texts{toQt(split(node.name, '.').back()), describeCount(tally.values),
                                                 tally.trained > 0 ? describeCount(tally.trained) : QString(),
                                                 "  " + toQt(join(tally.groups, ", "))};
    return texts.at(index.column());
}

QVariant LayerTreeModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation == Qt::Horizontal && role == Qt::TextAlignmentRole && (section == Values || section == Trained))
        return static_cast<int>(Qt::AlignRight | Qt::AlignVCenter);
    if (orientation != Qt::Horizontal || role != Qt::DisplayRole)
        return {};
    return QStringList{tr("Layer"), tr("Parameters"), tr("Trained"), "  " + tr("Group")}.value(section);
}

Qt::ItemFlags LayerTreeModel::flags(const QModelIndex& index) const {
    return QAbstractItemModel::flags(index).setFlag(Qt::ItemIsUserCheckable, !m_locked && index.isValid() &&
                                                                                 index.column() == Name &&
                                                                                 nodeAt(index).tally.free > 0);
}

} // namespace burnish
