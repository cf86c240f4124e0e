#include "ui/widgets/sample_panel.h"

#include "ui/conversions.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/tile_view.h"

namespace burnish {

SamplePanel::SamplePanel() : m_legend(label({}, "quiet")) {
    auto* view = new TileView(TileView::Tiles::Pairs, 92);
    view->setObjectName("samples");
    view->setAccessibleName(tr("Samples"));
    view->setModel(&m_samples);
    setLayout(column({row({label(tr("Samples"), "heading"), Grow(), m_legend}), Grow{view}}));
}

void SamplePanel::setPreviews(const std::vector<PreviewSlot>& previews) {
    m_samples.clear();
    m_legend->setText(tr("None yet"));
    for (const PreviewSlot& preview : previews) {
        auto* item = new QStandardItem(toQt(preview.prompt));
        item->setToolTip(plainTooltip(item->text()));
        if (preview.target)
            item->setData(toQt(*preview.target), TileView::targetRole);
        m_samples.appendRow(item);
    }
}

void SamplePanel::showSample(const SampleReady& sample) {
    m_samples.item(static_cast<int>(sample.slot))->setData(toQt(sample.picture), Qt::DecorationRole);
    if (sample.slot == 0)
        m_legend->setText(tr("Step %L1 on the left, its target on the right").arg(sample.step));
}

} // namespace burnish
