#include "ui/setup/layer_groups_view.h"

#include "core/text.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"

#include <QHeaderView>
#include <QStandardItemModel>
#include <QTreeView>

namespace burnish {
namespace {

int rowOf(Method method) {
    return static_cast<int>(std::ranges::find(methodSpecs(), method) - methodSpecs().begin());
}

} // namespace

LayerGroupsView::LayerGroupsView(RunSetup& setup)
    : m_setup(&setup), m_group(comboBox(tr("The group that the ticks are for"), "group")),
      m_method(comboBox(tr("How the group is trained"), "method")),
      m_remove(button(tr("Remove"), "removeGroup", "chip")), m_reset(button(tr("Reset"), "resetGroups", "chip")) {
    const QMap<Method, QString> titles{{methods::full(), tr("Full fine-tune")},
                                       {methods::embedding(), tr("Embedding")}};
    for (const Method method : methodSpecs())
        m_method->addItem(titles.value(method, toQt(method->title)));
    auto* tree = new QTreeView;
    tree->setObjectName("network");
    tree->setAccessibleName(tr("The layers of the network"));
    tree->setModel(&m_model);
    tree->setUniformRowHeights(true);
    tree->header()->setStretchLastSection(false);
    tree->header()->setSectionResizeMode(LayerTreeModel::Name, QHeaderView::Stretch);
    for (const int column : {LayerTreeModel::Values, LayerTreeModel::Trained, LayerTreeModel::Groups})
        tree->setColumnWidth(column, 92);
    m_group->setMinimumWidth(132);
    m_method->setMinimumWidth(146);
    m_reset->setToolTip(tr("Back to the groups of the goal"));
    QPushButton* add = button(tr("Add group"), "addGroup", "chip");
    m_tools = widgetWithLayout(
        row({label(tr("Group"), "quiet"), m_group, m_method, Grow(), row({m_reset, add, m_remove}, 0)}, 8));
    setLayout(column({m_tools, Grow{tree}}, 4));
    layout()->setContentsMargins(0, 10, 0, 0);

    connect(&m_model, &LayerTreeModel::modelReset, tree, [tree] { tree->expandToDepth(0); });
    connect(&m_model, &LayerTreeModel::groupsEdited, &setup, &RunSetup::setGroups);
    connect(m_group, &QComboBox::activated, this, &LayerGroupsView::showGroups);
    connect(m_method, &QComboBox::activated, this, [this](int index) { setMethod(methodSpecs().at(index)); });
    connect(add, &QPushButton::clicked, this, &LayerGroupsView::addGroup);
    connect(m_remove, &QPushButton::clicked, this, &LayerGroupsView::removeGroup);
    connect(m_reset, &QPushButton::clicked, this, [this] { m_setup->setGroups(m_setup->choices().defaults().groups); });
    connect(&setup, &RunSetup::changed, this, &LayerGroupsView::showGroups);
}

void LayerGroupsView::showGroups() {
    const std::vector<Group>& groups = m_setup->choices().recipe().groups;
    const int current = std::min(std::max(m_group->currentIndex(), 0), static_cast<int>(groups.size()) - 1);
    m_group->clear();
    for (const Group& group : groups)
        m_group->addItem(toQt(group.name));
    m_group->setCurrentIndex(current);
    m_method->setCurrentIndex(current >= 0 ? rowOf(groups[current].method) : -1);
    m_method->setEnabled(current >= 0);
    qobject_cast<QStandardItemModel*>(m_method->model())
        ->item(rowOf(methods::embedding()))
        ->setEnabled(m_setup->plan().takesEmbeddings);
    m_remove->setEnabled(groups.size() > 1);
    m_reset->setVisible(m_setup->choices().isChosen("groups"));
    m_model.setLayers(m_setup->plan().layers);
    m_model.setGroups(groups, current);
    m_model.setLocked(m_setup->isLocked());
    m_tools->setEnabled(!m_setup->isLocked() && m_setup->knowsLayers());
}

void LayerGroupsView::addGroup() {
    std::vector<Group> groups = m_setup->choices().recipe().groups;
    size_t number = groups.size() + 1;
    while (std::ranges::count(groups, concat("group", number), &Group::name) > 0)
        ++number;
    groups.push_back({.name = concat("group", number)});
    m_setup->setGroups(groups);
    m_group->setCurrentIndex(m_group->count() - 1);
    showGroups();
}

void LayerGroupsView::removeGroup() {
    std::vector<Group> groups = m_setup->choices().recipe().groups;
    groups.erase(groups.begin() + m_group->currentIndex());
    m_setup->setGroups(groups);
}

void LayerGroupsView::setMethod(Method method) {
    std::vector<Group> groups = m_setup->choices().recipe().groups;
    Group& group = groups.at(m_group->currentIndex());
    group = withMethod(group, method);
    m_setup->setGroups(groups);
}

} // namespace burnish
