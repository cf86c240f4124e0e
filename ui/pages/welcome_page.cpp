#include "ui/pages/welcome_page.h"

#include "session/wording.h"
#include "ui/conversions.h"
#include "ui/theme.h"
#include "ui/widgets/parts.h"

namespace burnish {

WelcomePage::WelcomePage() : m_dropArea(new QFrame), m_offers(column({}, 8)) {
    QLabel* icon = centred(label());
    icon->setPixmap(iconPixmap("folder", 56, colour::accent));
    QPushButton* browse = button(tr("Choose a folder…"), "browse");
    QPushButton* example = button(tr("Try the example"), "example", "primary");
    connect(browse, &QPushButton::clicked, this, &WelcomePage::browseRequested);
    connect(example, &QPushButton::clicked, this, &WelcomePage::exampleRequested);

    QBoxLayout* words = column(
        {icon, centred(label(tr("Drop a folder of pictures here"), "headline")),
         centred(label(tr("Give each its caption in a text file of the same name: cat.jpg and cat.txt."), "quiet"))},
        8);
    m_dropArea->setLayout(padded(column({words, row({Grow(), browse, example, Grow()})}, 28), 90, 48));
    setDragOver(false);

    QLabel* note = centred(
        label(tr("The example teaches the built-in model 16 new kanji. It needs no GPU and no download."), "quiet"));
    setLayout(padded(column({Grow(), row({Grow(), column({m_offers, m_dropArea}), Grow()}), note, Grow()}, 18)));
}

void WelcomePage::setDragOver(bool over) {
    setLook(m_dropArea, over ? "drop-hover" : "drop");
}

void WelcomePage::showRuns(const std::vector<RunSummary>& runs) {
    constexpr int offeredAtMost = 2;
    discardWidgets(*m_offers);
    for (const RunStatus status : {RunStatus::Interrupted, RunStatus::Training}) {
        for (const RunSummary& run : runs) {
            if (run.status != status || m_offers->count() == offeredAtMost)
                continue;
            const Choice resume{tr("Resume"), "recover", [this, folder = run.folder] { emit resumeRequested(folder); }};
            const Choice watch{tr("Watch"), "watch", [this, folder = run.folder] { emit viewRequested(folder); }};
            QBoxLayout* words = column({paragraph(toQt(run.folder.filename()), "heading"),
                                        label(toQt(describe(run, run.newestWhole())), "quiet")},
                                       2);
            m_offers->addWidget(
                card(row({Grow{words}, choiceButton(status == RunStatus::Interrupted ? resume : watch, "primary")})));
        }
    }
}

} // namespace burnish
