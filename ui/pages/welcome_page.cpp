#include "ui/pages/welcome_page.h"

#include "ui/theme.h"
#include "ui/widgets/parts.h"

namespace burnish {

WelcomePage::WelcomePage() : m_dropArea(new QFrame) {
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
    m_dropArea->setLayout(padded(column({words, row({Grow(), browse, example, Grow()})}, 28), 90, 64));
    setDragOver(false);

    QLabel* note = centred(
        label(tr("The example teaches the built-in model 16 new kanji. It needs no GPU and no download."), "quiet"));
    setLayout(padded(column({Grow(), row({Grow(), m_dropArea, Grow()}), note, Grow()}, 18)));
}

void WelcomePage::setDragOver(bool over) {
    setLook(m_dropArea, over ? "drop-hover" : "drop");
}

} // namespace burnish
