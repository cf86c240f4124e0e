#pragma once

#include "ui/workspace.h"

#include <QFrame>

class QComboBox;
class QLabel;
class QPushButton;
class QSpinBox;

namespace burnish {

// Above every page: what will be trained, and Start, Pause and Stop.
class RunBar : public QFrame {
    Q_OBJECT

public:
    explicit RunBar(Workspace& workspace);

signals:
    void choiceChanged();

private:
    void refresh();
    void showModel(const std::string& model);
    void chooseModel(int index);

    RunSetup* m_setup;
    RunController* m_controller;
    QLabel* m_dataName;
    QWidget* m_nextRun = nullptr;
    QPushButton* m_recipe;
    QComboBox* m_model;
    QSpinBox* m_steps;
    QPushButton* m_start;
    QPushButton* m_enqueue; // Replaces Start, while another run trains.
};

} // namespace burnish
