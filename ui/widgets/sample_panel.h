#pragma once

#include "train/events.h"

#include <QStandardItemModel>
#include <QWidget>

class QLabel;

namespace burnish {

// The newest sample of each preview, beside its target.
class SamplePanel : public QWidget {
    Q_OBJECT

public:
    SamplePanel();

    void setPreviews(const std::vector<PreviewSlot>& previews);
    void showSample(const SampleReady& sample);

private:
    QStandardItemModel m_samples;
    QLabel* m_legend;
};

} // namespace burnish
