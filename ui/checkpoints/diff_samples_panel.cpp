#include "ui/checkpoints/diff_samples_panel.h"

#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/image_viewer.h"
#include "ui/widgets/tile_view.h"

#include <QSlider>

namespace burnish {

DiffSamplesPanel::DiffSamplesPanel()
    : m_status(paragraph({}, "quiet")), m_generate(button(tr("Generate samples"), "generatePairs")),
      m_wipe(named(new ImageViewer, "wipe", tr("A to the left of the wipe, and B to its right"))),
      m_images(new QWidget) {
    QSlider* slider = m_wipe->makeWipeSlider(tr("Wipe between A and B"), "wipeSlider");
    m_wipe->setMode(ImageViewer::Mode::Wipe);
    auto* tiles = named(new TileView(TileView::Tiles::Pairs, 64), "pairs", tr("A and B, side by side"));
    tiles->setModel(&m_tiles);
    m_images->setLayout(column(
        {Grow{m_wipe, 3}, row({label("A", "heading"), Grow{slider}, label("B", "heading")}, 8), Grow{tiles, 2}}, 8));
    setLayout(column({column({label(tr("Samples"), "heading"), m_status}, 2), row({m_generate, Grow()}),
                      Grow{m_images, 1000}, Grow()},
                     6));

    connect(m_generate, &QPushButton::clicked, this, &DiffSamplesPanel::generate);
    connect(tiles->selectionModel(), &QItemSelectionModel::currentChanged, this, [this](const QModelIndex& index) {
        if (index.isValid())
            choose(index.row());
    });
    connect(&m_generating, &BackgroundJob::progressed, this,
            [this](int done, int total) { m_status->setText(tr("Generating %1 of %2…").arg(done + 1).arg(total)); });
    connect(&m_generating, &BackgroundJob::failed, this,
            [this](const Error& error) { m_status->setText(toSentence(error.withRemedy())); });
}

void DiffSamplesPanel::clear() {
    m_generating.cancel();
    m_sides = {};
    m_generate->hide();
    m_status->clear();
    setPairs({});
}

void DiffSamplesPanel::showPairs(const DiffSides& sides, const std::vector<SamplePair>& saved) {
    m_sides = sides;
    if (!saved.empty()) {
        setPairs(saved);
    } else if (arePairsQuick(sides)) {
        generate();
    } else {
        m_status->setText(tr("No samples were saved at these steps. Generating some loads the whole model, so wait "
                             "if a run is training and memory is tight."));
        m_generate->show();
    }
}

void DiffSamplesPanel::generate() {
    m_generate->hide();
    m_status->setText(tr("Loading the model…"));
    m_generating.start([sides = m_sides](const auto& progress) { return generatePairs(sides, progress); },
                       [this](const std::vector<SamplePair>& pairs) { setPairs(pairs); });
}

void DiffSamplesPanel::setPairs(const std::vector<SamplePair>& pairs) {
    m_tiles.clear();
    m_pairs = pairs;
    for (const SamplePair& pair : pairs) {
        auto* item = new QStandardItem(toQt(pair.prompt));
        item->setData(toQt(pair.a), Qt::DecorationRole);
        item->setData(toQt(pair.b), TileView::targetRole);
        m_tiles.appendRow(item);
    }
    m_images->setVisible(!pairs.empty());
    if (!pairs.empty())
        choose(0);
}

void DiffSamplesPanel::choose(int row) {
    const SamplePair& pair = m_pairs.at(row);
    m_wipe->setImages(toQt(pair.a), toQt(pair.b));
    m_status->setText(
        tr("“%1”, seed %2").arg(fontMetrics().elidedText(toQt(pair.prompt), Qt::ElideRight, 480), toQt(pair.seed)));
}

} // namespace burnish
