#pragma once

#include "ui/train/sample_model.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QSlider;

namespace burnish {

class SampleGridView;
class ImageViewer;
class RunController;

// Every sample by step and prompt, the chosen one large, and a field for a further prompt.
class SamplesView : public QWidget {
    Q_OBJECT

public:
    SamplesView(SampleModel& model, RunController& controller);

    // A negative row or column keeps the current one.
    void choose(int row, int column);

private:
    QWidget* gridCard(RunController& controller);
    QWidget* viewerCard();
    void followNewest(int first, int last);
    void showChosen();

    SampleModel* m_model;
    SampleGridView* m_table;
    QLabel* m_empty;
    QLabel* m_prompt;
    QLabel* m_scores;
    ImageViewer* m_viewer;
    QComboBox* m_mode;
    QComboBox* m_against;
    QSlider* m_wipe;
    QSlider* m_time;
};

} // namespace burnish
