#pragma once

#include "ui/train/sample_model.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QSlider;

namespace burnish {

class ExportStepButton;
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

signals:
    void exportRequested(int64_t step);

private:
    QWidget* gridCard(RunController& controller);
    QWidget* viewerCard();
    void followNewest(int first, int last);
    void showPinnedTitles();
    void showChosen();
    void showAgainst(const SampleModel::Sample& sample, const QModelIndex& index);

    SampleModel* m_model;
    SampleGridView* m_table;
    QLabel* m_empty;
    QLabel* m_prompt;
    QLabel* m_scores;
    ImageViewer* m_viewer;
    QComboBox* m_mode;
    QComboBox* m_against;
    std::optional<int> m_chosenAgainst; // Until the user chooses, it follows the sample.
    QSlider* m_wipe;
    QSlider* m_time;
    ExportStepButton* m_export;
};

} // namespace burnish
