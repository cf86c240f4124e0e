#include "ui/pages/data_page.h"

#include "core/installation.h"
#include "core/text.h"
#include "ui/pages/welcome_page.h"
#include "ui/widgets/folder_dialog.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/tile_view.h"

#include <QPlainTextEdit>

namespace burnish {

DataPage::DataPage(const RunSetup& setup)
    : m_setup(&setup), m_welcome(new WelcomePage), m_content(new QWidget), m_summary(label({}, "heading")),
      m_detail(paragraph({}, "quiet")), m_problems(new QPlainTextEdit),
      m_problemsCard(card(column({label(tr("Left out"), "heading"), m_problems}, 4))) {
    auto* grid = new TileView(TileView::Tiles::Single, 120);
    grid->setObjectName("pictures");
    grid->setAccessibleName(tr("Pictures"));
    grid->setModel(&m_pictures);
    m_problems->setObjectName("problems");
    m_problems->setReadOnly(true);
    m_problemsCard->setFixedHeight(130);
    QPushButton* another = button(tr("Choose another folder…"), "another");

    QBoxLayout* header = row({Grow{column({m_summary, m_detail}, 2)}, another});
    m_content->setLayout(padded(column({Grow{card(column({header, Grow{grid}}, 14))}, m_problemsCard})));
    addWidget(m_welcome);
    addWidget(m_content);

    connect(another, &QPushButton::clicked, this, &DataPage::browse);
    connect(m_welcome, &WelcomePage::browseRequested, this, &DataPage::browse);
    connect(m_welcome, &WelcomePage::exampleRequested, this,
            [this] { emit openRequested({resourcesFolder() / "example"}); });
    connect(&setup, &RunSetup::datasetChanged, this, &DataPage::showDataset);
    connect(&setup, &RunSetup::changed, this, &DataPage::showSummary);
    connect(&setup, &RunSetup::scanProgressed, this,
            [this](int done, int total) { m_detail->setText(tr("%L1 of %L2").arg(done).arg(total)); });
}

void DataPage::setDragOver(bool over) {
    m_welcome->setDragOver(over);
}

void DataPage::browse() {
    askForFolder(this, tr("Choose a folder of pictures"),
                 [this](const fs::path& folder) { emit openRequested({folder}); });
}

void DataPage::showDataset() {
    const Dataset& dataset = m_setup->dataset();
    m_pictures.setPictures(dataset.pictures);
    m_problems->setPlainText(toQt(join(dataset.problems, "\n")));
    m_problemsCard->setVisible(!dataset.problems.empty());
    setCurrentWidget(dataset.pictures.empty() && !m_setup->isScanning() ? m_welcome : m_content);
}

void DataPage::showSummary() {
    if (m_setup->isScanning()) {
        m_summary->setText(tr("Checking pictures…"));
        m_detail->clear();
        return;
    }
    const Dataset& dataset = m_setup->dataset();
    const QString pictures = toQt(counted(std::ssize(dataset.pictures), "picture"));
    const int64_t uncaptioned = dataset.uncaptionedCount();
    m_summary->setText(uncaptioned == 0 ? tr("%1, all with captions").arg(pictures)
                                        : tr("%1, %L2 with no caption").arg(pictures).arg(uncaptioned));
    m_detail->setText(m_setup->isReady()
                          ? tr("Each is cropped as shown and trained at %1 × %1 px. Press Start when you are ready.")
                                .arg(settled(m_setup->recipe().resolution))
                          : tr("Start needs a model and a recipe that can be read."));
}

} // namespace burnish
