#pragma once

#include "ui/run_setup.h"
#include "ui/setup/layer_tree_model.h"

#include <QWidget>

class QComboBox;
class QPushButton;

namespace burnish {

// What is trained: the groups, and the layers of the chosen one on a tree of the network.
class LayerGroupsView : public QWidget {
    Q_OBJECT

public:
    explicit LayerGroupsView(RunSetup& setup);

private:
    void showGroups();
    void addGroup();
    void removeGroup();
    void setMethod(Method method);

    RunSetup* m_setup;
    LayerTreeModel m_model;
    QWidget* m_tools = nullptr;
    QComboBox* m_group;
    QComboBox* m_method;
    QPushButton* m_remove;
    QPushButton* m_reset;
};

} // namespace burnish
