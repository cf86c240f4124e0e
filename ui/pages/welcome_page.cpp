#include "ui/pages/welcome_page.h"

#include "session/display_text.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"

namespace burnish {

WelcomePage::WelcomePage() : m_dropArea(new QFrame), m_offers(column({}, 8)) {
    QPushButton* browse = button(tr("Choose a folder…"), "browse");
    QPushButton* files = button(tr("Choose files…"), "browseFiles");
    QPushButton* example = button(tr("Try the example"), "example", "primary");
    connect(browse, &QPushButton::clicked, this, &WelcomePage::folderRequested);
    connect(files, &QPushButton::clicked, this, &WelcomePage::filesRequested);
    connect(example, &QPushButton::clicked, this, &WelcomePage::exampleRequested);

    QBoxLayout* labels = column({iconView("folder", 56), centred(label(tr("Drop your images here"), "headline")),
                                 centred(label(tr("Folders, loose files, Parquet, a zip or a tar, with captions in "
                                                  "text files (cat.jpg, cat.txt) or in a table."),
                                               "quiet"))},
                                8);
    m_dropArea->setLayout(padded(column({labels, row({Grow(), browse, files, example, Grow()})}, 28), 90, 48));
    setDragOver(false);

    QLabel* note = centred(label(
        tr("The example teaches the built-in model a dozen new kanji. It needs no GPU and no download."), "quiet"));
    setLayout(padded(column({Grow(), row({Grow(), column({m_offers, m_dropArea}), Grow()}), note, Grow()}, 18)));
}

void WelcomePage::setDragOver(bool over) {
    setStyleClass(m_dropArea, over ? "drop-hover" : "drop");
}

void WelcomePage::showRuns(const std::vector<RunSummary>& runs) {
    constexpr int maxOffers = 2;
    discardWidgets(*m_offers);
    for (const RunStatus status : {RunStatus::Interrupted, RunStatus::Training}) {
        for (const RunSummary& run : runs) {
            if (run.status != status || m_offers->count() == maxOffers)
                continue;
            const Choice resume{tr("Resume"), "recover", [this, folder = run.folder] { emit resumeRequested(folder); }};
            const Choice watch{tr("Watch"), "watch", [this, folder = run.folder] { emit viewRequested(folder); }};
            QBoxLayout* labels = column(
                {paragraph(toQt(run.name), "heading"), label(toQt(describe(run, run.newestIntact())), "quiet")}, 2);
            m_offers->addWidget(
                card(row({Grow{labels}, choiceButton(status == RunStatus::Interrupted ? resume : watch, "primary")})));
        }
    }
}

} // namespace burnish
