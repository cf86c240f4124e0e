#include "ui/dialogs/manual_dialog.h"

#include "core/installation.h"
#include "ui/conversions.h"
#include "ui/theme.h"
#include "ui/widgets/parts.h"

#include <QAbstractTextDocumentLayout>
#include <QRegularExpression>
#include <QScrollBar>
#include <QTextBlock>
#include <QTextBrowser>
#include <QTextTable>

namespace burnish {
namespace {

constexpr int pictureWidth = 760;

// As GitHub makes it from a heading.
QString anchorOf(const QString& heading) {
    return heading.toLower().remove(QRegularExpression(R"([^\w -])")).replace(' ', '-');
}

// Qt's Markdown has no anchors at its headings, and sets text and tables with no room around them.
class ManualView final : public QTextBrowser {
public:
    QVariant loadResource(int type, const QUrl& name) override {
        QVariant found = QTextBrowser::loadResource(type, name);
        if (type != QTextDocument::ImageResource)
            return found;
        const QImage picture = QImage::fromData(found.toByteArray());
        return picture.width() > pictureWidth ? picture.scaledToWidth(pictureWidth, Qt::SmoothTransformation) : picture;
    }

    void backward() override {
        QTextBrowser::backward();
        spaceOut();
    }

protected:
    void doSetSource(const QUrl& name, QTextDocument::ResourceType type) override {
        QTextBrowser::doSetSource(name, type);
        spaceOut();
        for (QTextBlock block = document()->begin(); block.isValid(); block = block.next())
            if (block.blockFormat().headingLevel() > 0 && anchorOf(block.text()) == name.fragment())
                verticalScrollBar()->setValue(qRound(document()->documentLayout()->blockBoundingRect(block).top()));
    }

private:
    void spaceOut() {
        document()->setDocumentMargin(20);
        for (QTextFrame* frame : document()->rootFrame()->childFrames()) {
            QTextTableFormat format = frame->frameFormat().toTableFormat();
            format.setBorder(1);
            format.setBorderStyle(QTextFrameFormat::BorderStyle_Solid);
            format.setBorderCollapse(true);
            format.setCellSpacing(0);
            format.setTopMargin(8);
            format.setBottomMargin(8);
            format.setBorderBrush(colour::line);
            format.setCellPadding(5);
            frame->setFrameFormat(format);
        }
        for (QTextBlock block = document()->begin(); block.isValid(); block = block.next()) {
            QTextBlockFormat format;
            format.setTopMargin(block.blockFormat().headingLevel() > 1 ? 20 : block.blockFormat().topMargin());
            format.setNonBreakableLines(false);
            QTextCursor(block).mergeBlockFormat(format);
        }
    }
};

} // namespace

QDialog* manualDialog(QWidget* parent) {
    const QUrl contents = QUrl::fromLocalFile(toQt(manualFolder() / "README.md"));
    auto* view = new ManualView;
    view->setObjectName("manual");
    view->setAccessibleName(QDialog::tr("Manual"));
    view->setOpenExternalLinks(true);
    view->setSource(contents);
    QPushButton* back = choiceButton({QDialog::tr("Back"), "back", [view] { view->backward(); }});
    QPushButton* home = choiceButton({QDialog::tr("Contents"), "contents", [=] { view->setSource(contents); }});
    back->setEnabled(false);
    QObject::connect(view, &QTextBrowser::backwardAvailable, back, &QWidget::setEnabled);

    auto* dialog = new QDialog(parent);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(QDialog::tr("Burnish manual"));
    dialog->setLayout(padded(column({row({back, home, Grow()}, 8), Grow{view}}, 8), 12, 12));
    dialog->resize(QSize(pictureWidth + 110, 760).boundedTo(parent->size()));
    view->setFocus();
    return dialog;
}

} // namespace burnish
