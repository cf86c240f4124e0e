#include "ui/pages/data_page.h"

#include "core/installation.h"
#include "core/text.h"
#include "ui/pages/welcome_page.h"
#include "ui/widgets/folder_dialog.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/tile_view.h"

#include <QPlainTextEdit>

namespace burnish {
namespace {

fs::path exampleFolder() {
    return resourcesFolder() / "example";
}

} // namespace

DataPage::DataPage(const RunSetup& setup)
    : m_setup(&setup), m_welcome(new WelcomePage), m_content(new QWidget), m_summary(label({}, "heading")),
      m_detail(paragraph({}, "quiet")),
      m_starterHint(paragraph(tr("The starter model draws only small grey kanji. For photos or art, choose a Stable "
                                 "Diffusion folder under Model."),
                              "warning")),
      m_problems(new QPlainTextEdit), m_problemsCard(card(column({label(tr("Left out"), "heading"), m_problems}, 4))) {
    auto* grid = new TileView(TileView::Tiles::Single, 120);
    grid->setObjectName("pictures");
    grid->setAccessibleName(tr("Pictures"));
    grid->setModel(&m_pictures);
    m_problems->setObjectName("problems");
    m_problems->setReadOnly(true);
    m_problemsCard->setFixedHeight(130);
    QPushButton* another = button(tr("Choose another folder…"), "another");

    QBoxLayout* header = row({Grow{column({m_summary, m_detail, m_starterHint}, 2)}, another});
    m_content->setLayout(padded(column({Grow{card(column({header, Grow{grid}}, 14))}, m_problemsCard})));
    addWidget(m_welcome);
    addWidget(m_content);

    connect(another, &QPushButton::clicked, this, &DataPage::browse);
    connect(m_welcome, &WelcomePage::browseRequested, this, &DataPage::browse);
    connect(m_welcome, &WelcomePage::exampleRequested, this, [this] { emit openRequested({exampleFolder()}); });
    connect(&setup, &RunSetup::datasetChanged, this, &DataPage::showDataset);
    connect(&setup, &RunSetup::changed, this, &DataPage::showSummary);
    connect(&setup, &RunSetup::scanProgressed, this,
            [this](int done, int total) { m_detail->setText(tr("%L1 of %L2").arg(done).arg(total)); });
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
    const int64_t uncaptioned = dataset.uncaptionedCount();
    QStringList facts{toQt(counted(std::ssize(dataset.pictures), "picture")),
                      uncaptioned == 0 ? tr("all with captions") : tr("%L1 with no caption").arg(uncaptioned)};
    if (!dataset.problems.empty())
        facts << tr("%L1 more left out").arg(dataset.problems.size());
    m_summary->setText(facts.join(", "));

    m_detail->setText(m_setup->isReady()
                          ? tr("Each is cropped as shown and trained at %1 × %1 px. Press Start when you are ready.")
                                .arg(settled(m_setup->recipe().resolution))
                          : tr("Start is waiting for a model and settings that can be used."));
    const bool ownPictures =
        !dataset.pictures.empty() && dataset.pictures.front().path.parent_path() != exampleFolder();
    m_starterHint->setVisible(ownPictures && m_setup->model() == starterModel);
}

} // namespace burnish
