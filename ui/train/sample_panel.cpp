#include "ui/train/sample_panel.h"

#include "core/text.h"
#include "session/display_text.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/tile_view.h"

#include <QTimer>

namespace burnish {
namespace {

constexpr size_t maxHardest = 12;

QWidget* tilesOver(QLabel* legend, TileView* view, QAbstractItemModel& model, const QString& name) {
    view->setObjectName(name);
    view->setModel(&model);
    QWidget* page = widgetWithLayout(column({Grow{view}, legend}, 6));
    page->layout()->setContentsMargins(0, 10, 0, 0);
    return page;
}

} // namespace

SamplePanel::SamplePanel(const RunReview& review)
    : m_review(review), m_legend(elidedLabel("quiet", Qt::ElideRight)),
      m_hardestLegend(elidedLabel("quiet", Qt::ElideRight)) {
    setObjectName("imageTabs");
    setAccessibleName(tr("Images"));
    auto* samples = new TileView(TileView::Tiles::Pairs, 64);
    auto* hardest = new TileView(TileView::Tiles::Single, 112);
    samples->setAccessibleName(tr("Newest samples"));
    hardest->setAccessibleName(tr("Hardest images"));
    addTab(tilesOver(m_legend, samples, m_samples, "samples"), samples->accessibleName());
    addTab(tilesOver(m_hardestLegend, hardest, m_hardest, "hardest"), hardest->accessibleName());

    for (const auto signal : {&TileView::clicked, &TileView::activated})
        connect(samples, signal, this, [this](const QModelIndex& index) { emit sampleChosen(index.row()); });

    auto* ranking = new QTimer(this); // A list that changed at every step could not be read.
    connect(ranking, &QTimer::timeout, this, &SamplePanel::showHardest);
    connect(this, &QTabWidget::currentChanged, this, &SamplePanel::showHardest);
    connect(&m_thumbnails, &ThumbnailCache::ready, this, &SamplePanel::showHardest);
    ranking->start(2000);
}

void SamplePanel::restart(const std::vector<SampleSlot>& sampleSlots) {
    m_samples.clear();
    m_thumbnails.clear();
    m_legend->setText(tr("None yet"));
    for (const SampleSlot& slot : sampleSlots)
        addPrompt(slot);
    showHardest();
}

void SamplePanel::addPrompt(const SampleSlot& slot) {
    auto* item = new QStandardItem(toQt(slot.prompt));
    item->setToolTip(plainTooltip(item->text()));
    if (slot.target)
        item->setData(toQt(*slot.target), TileView::targetRole);
    m_samples.appendRow(item);
}

void SamplePanel::showSample(const SampleReady& sample) {
    QStandardItem& item = *m_samples.item(static_cast<int>(sample.slot));
    item.setData(toQt(sample.image), Qt::DecorationRole);
    if (sample.scores) {
        item.setData(toQt(formatFixed(sample.scores->psnr, 1) + " dB"), TileView::valueRole);
        item.setToolTip(plainTooltip(item.text() + "\n" + toQt(describe(*sample.scores))));
    }
    if (sample.slot == 0)
        m_legend->setText(tr("Step %L1 on the left, its target on the right").arg(sample.step));
}

void SamplePanel::showHardest() {
    if (!m_hardestLegend->isVisible())
        return;
    const std::vector<RunReview::HardImage> hardest = m_review.hardest(maxHardest);
    m_hardest.setRowCount(static_cast<int>(hardest.size()));
    for (int row = 0; row < m_hardest.rowCount(); ++row) {
        const auto& [image, ratio] = hardest[row];
        const Size size = image->info.size;
        auto* item = new QStandardItem(toQt(image->caption()));
        item->setData(m_thumbnails.of(image->id(), *image, cropToCover(size, size)), Qt::DecorationRole);
        item->setData(toQt(describeHardness(ratio)), TileView::valueRole);
        item->setToolTip(plainTooltip(toQt(concat(image->file.path, "\n", image->caption()))));
        m_hardest.setItem(row, item);
    }
    m_hardestLegend->setText(hardest.empty() ? tr("None stands out yet")
                                             : tr("Loss relative to the average. Check their captions."));
}

} // namespace burnish
