#pragma once

#include "session/run_review.h"
#include "ui/data/thumbnail_cache.h"
#include "ui/train/slot_order.h"

#include <QStandardItemModel>
#include <QTabWidget>

class QLabel;

namespace burnish {

class ExportStepButton;
class TileView;

// The newest sample of each prompt between its references and its target or the nearest training image, and on a second
// tab the images with the highest loss.
class SamplePanel : public QTabWidget {
    Q_OBJECT

public:
    explicit SamplePanel(const RunReview& review);

    // Call it whenever the review has been replaced.
    void restart(const std::vector<SampleSlot>& sampleSlots);
    void addPrompt(const SampleSlot& slot);
    void showSample(const SampleReady& sample);
    void setCheckpoints(const std::set<int64_t>& steps);

signals:
    void sampleChosen(int row); // In the SlotOrder.
    void exportRequested(int64_t step);

private:
    void showStep();
    void showHardest();

    const RunReview& m_review;
    SlotOrder m_order;
    std::optional<int64_t> m_step; // Of the newest sample.
    std::set<int64_t> m_checkpoints;
    bool m_showsNearest = false;
    QStandardItemModel m_samples;
    QStandardItemModel m_hardest;
    ThumbnailCache m_thumbnails;
    TileView* m_tiles;
    QLabel* m_legend;
    QLabel* m_hardestLegend;
    ExportStepButton* m_export;
};

} // namespace burnish
