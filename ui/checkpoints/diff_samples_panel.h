#pragma once

#include "session/diff_samples.h"
#include "ui/background_job.h"

#include <QStandardItemModel>
#include <QWidget>

class QLabel;
class QPushButton;
namespace burnish {

class ImageViewer;

// The samples of a diff: every pair side by side, and the chosen one under a wipe.
class DiffSamplesPanel : public QWidget {
    Q_OBJECT

public:
    DiffSamplesPanel();

    void clear();
    // With no saved pairs, it generates some: at once if that is quick, and otherwise when asked.
    void showPairs(const DiffSides& sides, const std::vector<SamplePair>& saved);

private:
    void generate();
    void setPairs(const std::vector<SamplePair>& pairs);
    void choose(int row);

    DiffSides m_sides;
    std::vector<SamplePair> m_pairs;
    QStandardItemModel m_tiles;
    BackgroundJob m_generating;
    QLabel* m_status;
    QPushButton* m_generate;
    ImageViewer* m_wipe;
    QWidget* m_images;
};

} // namespace burnish
