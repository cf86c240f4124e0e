#include "ui/train/sample_panel.h"

#include "core/text.h"
#include "session/display_text.h"
#include "ui/qt_conversions.h"
#include "ui/train/export_step_button.h"
#include "ui/train/sample_model.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/tile_view.h"

#include <QTimer>

namespace burnish {
namespace {

constexpr size_t maxHardest = 12;
constexpr int sampleStepRole = Qt::UserRole + 1;

QWidget* tilesOver(QLayout* legend, TileView* view, QAbstractItemModel& model, const QString& name) {
    view->setObjectName(name);
    view->setModel(&model);
    view->setFillsHeight(true);
    QWidget* page = widgetWithLayout(column({Grow{view}, legend}, 6));
    page->layout()->setContentsMargins(0, 10, 0, 0);
    return page;
}

} // namespace

SamplePanel::SamplePanel(const RunReview& review)
    : m_review(review), m_tiles(new TileView(TileView::Tiles::Pairs, 64)), m_legend(paragraph({}, "quiet")),
      m_hardestLegend(elidedLabel("quiet", Qt::ElideRight)), m_export(new ExportStepButton("exportNewest")) {
    setObjectName("imageTabs");
    setAccessibleName(tr("Images"));
    auto* hardest = new TileView(TileView::Tiles::Single, 112);
    m_tiles->setAccessibleName(tr("Newest samples"));
    hardest->setAccessibleName(tr("Hardest images"));
    addTab(tilesOver(row({Grow{m_legend}, m_export}, 8), m_tiles, m_samples, "samples"), m_tiles->accessibleName());
    addTab(tilesOver(row({m_hardestLegend}), hardest, m_hardest, "hardest"), hardest->accessibleName());

    for (const auto signal : {&TileView::clicked, &TileView::activated})
        connect(m_tiles, signal, this, [this](const QModelIndex& index) { emit sampleChosen(index.row()); });
    connect(m_export, &ExportStepButton::exportRequested, this, &SamplePanel::exportRequested);

    auto* ranking = new QTimer(this); // A list that changed at every step could not be read.
    connect(ranking, &QTimer::timeout, this, &SamplePanel::showHardest);
    connect(this, &QTabWidget::currentChanged, this, &SamplePanel::showHardest);
    connect(&m_thumbnails, &ThumbnailCache::ready, this, &SamplePanel::showHardest);
    ranking->start(2000);
}

void SamplePanel::restart(const std::vector<SampleSlot>& sampleSlots) {
    m_samples.clear();
    m_thumbnails.clear();
    m_order = {};
    m_step.reset();
    m_checkpoints.clear();
    m_showsNearest = false;
    m_tiles->setTiles(TileView::Tiles::Pairs);
    showStep();
    for (const SampleSlot& slot : sampleSlots)
        addPrompt(slot);
    showHardest();
}

void SamplePanel::addPrompt(const SampleSlot& slot) {
    auto* item = new QStandardItem(toQt(slot.prompt));
    item->setToolTip(plainTooltip(item->text()));
    if (slot.target)
        item->setData(toQt(*slot.target), TileView::targetRole);
    if (!slot.references.empty()) {
        item->setData(joinedReferences(slot), TileView::referenceRole);
        m_tiles->setTiles(TileView::Tiles::Edits);
    }
    m_samples.insertRow(m_order.rowFor(slot), item);
    m_order.add(slot);
}

void SamplePanel::showSample(const SampleReady& sample) {
    QStandardItem& item = *m_samples.item(m_order.rowOf(sample.slot));
    if (sample.step < item.data(sampleStepRole).toLongLong()) // An earlier one, which has only now been scored.
        return;
    item.setData(static_cast<qlonglong>(sample.step), sampleStepRole);
    item.setData(toQt(sample.image), Qt::DecorationRole);
    item.setData(toQt(describeBriefly(sample.scores)), TileView::valueRole);
    item.setToolTip(plainTooltip((item.text() + "\n" + toQt(describeFully(sample.scores))).trimmed()));
    if (sample.scores.leadsWithLikeness()) {
        item.setData(sample.nearestImage ? toQt(*sample.nearestImage) : QVariant(), TileView::targetRole);
        m_showsNearest = true;
    }
    m_step = std::max(m_step.value_or(0), sample.step);
    showStep();
}

void SamplePanel::setCheckpoints(const std::set<int64_t>& steps) {
    m_checkpoints = steps;
    showStep();
}

void SamplePanel::showStep() {
    m_export->setVisible(m_step.has_value());
    if (!m_step) {
        m_legend->setText(tr("None yet"));
        return;
    }
    m_export->setStep(*m_step, m_checkpoints.contains(*m_step));
    QString legend = m_showsNearest ? tr("Step %L1 beside the nearest training image, with likeness/nearness")
                                    : tr("Step %L1 on the left, its target on the right");
    if (m_tiles->imagesPerTile() == static_cast<int>(TileView::Tiles::Edits))
        legend = m_showsNearest ? tr("The reference, step %L1, and its target or the nearest training image")
                                : tr("From the left: the reference, step %L1, and its target");
    m_legend->setText(legend.arg(*m_step));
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
