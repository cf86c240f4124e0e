#pragma once

#include "session/run_review.h"
#include "ui/data/thumbnail_cache.h"

#include <QStandardItemModel>
#include <QTabWidget>

class QLabel;

namespace burnish {

// The newest sample of each prompt beside its target, and on a second tab the images with the highest loss.
class SamplePanel : public QTabWidget {
    Q_OBJECT

public:
    explicit SamplePanel(const RunReview& review);

    // Call it whenever the review has been replaced.
    void restart(const std::vector<SampleSlot>& sampleSlots);
    void addPrompt(const SampleSlot& slot);
    void showSample(const SampleReady& sample);

signals:
    void sampleChosen(int slot);

private:
    void showHardest();

    const RunReview& m_review;
    QStandardItemModel m_samples;
    QStandardItemModel m_hardest;
    ThumbnailCache m_thumbnails;
    QLabel* m_legend;
    QLabel* m_hardestLegend;
};

} // namespace burnish
