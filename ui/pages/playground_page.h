#pragma once

#include "ui/checkpoints/run_library.h"
#include "ui/playground/xy_grid_model.h"

#include <QStackedWidget>

class QLabel;
class QPushButton;

namespace burnish {

class SampleGridView;
class ImageViewer;
class PlaygroundForm;

// Generates images with any checkpoint, and compares several side by side. Dropped images become references.
class PlaygroundPage : public QStackedWidget {
    Q_OBJECT

public:
    explicit PlaygroundPage(RunLibrary& library);

    void compare(const std::vector<fs::path>& runsOrCheckpoints);
    // Frees memory for a training run.
    void releaseModel() { m_sheet.releaseModel(); }

signals:
    void exportRequested(const fs::path& checkpoint, const QImage& cover);
    void failed(const Error& error);

protected:
    void showEvent(QShowEvent*) override { m_library->refresh(); }
    void hideEvent(QHideEvent*) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dragMoveEvent(QDragMoveEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    QWidget* sheetCard();
    QWidget* viewerCard();
    void selectNeighbour(int offset);
    void showSheet();
    void save(const QImage& image, const QString& name);
    void pinWinner();

    RunLibrary* m_library;
    XyGridModel m_sheet;
    BackgroundJob m_saving;
    PlaygroundForm* m_form;
    SampleGridView* m_table;
    ImageViewer* m_viewer;
    QLabel* m_status;
    QLabel* m_runName;
    QLabel* m_title;
    QPushButton* m_stop;
    QPushButton* m_saveSheet;
    QPushButton* m_save;
    QPushButton* m_pin;
    QPushButton* m_export;
    QPushButton* m_enlarge;
    DelayedCall m_poll{3000, [this] { // For the checkpoints of a run that is training.
                           if (isVisible())
                               m_library->refresh();
                       }};
};

} // namespace burnish
