#include "ui/widgets/markdown_view.h"

#include "ui/theme.h"

#include <QAbstractTextDocumentLayout>
#include <QRegularExpression>
#include <QScrollBar>
#include <QTextBlock>
#include <QTextTable>

namespace burnish {
namespace {

// GitHub's anchor for a heading. Qt's Markdown has no anchors of its own.
QString anchorOf(const QString& heading) {
    return heading.toLower().remove(QRegularExpression(R"([^\w -])")).replace(' ', '-');
}

void styleTable(QTextFrame& table) {
    QTextTableFormat format = table.frameFormat().toTableFormat();
    format.setBorder(1);
    format.setBorderStyle(QTextFrameFormat::BorderStyle_Solid);
    format.setBorderCollapse(true);
    format.setBorderBrush(colour::edge);
    format.setCellSpacing(0);
    format.setCellPadding(5);
    format.setWidth(QTextLength(QTextLength::PercentageLength, 99)); // At full width, rounding brings a scroll bar.
    format.setTopMargin(8);
    format.setBottomMargin(8);
    table.setFrameFormat(format);
}

void styleBlock(const QTextBlock& block) {
    QTextBlockFormat format = block.blockFormat();
    if (format.headingLevel() > 1)
        format.setTopMargin(20);
    if (format.hasProperty(QTextFormat::BlockCodeLanguage))
        format.setBackground(colour::canvas);
    format.setNonBreakableLines(false);
    QTextCursor(block).setBlockFormat(format);
}

// Qt draws inline code in a heading at body size, and does not recolour links when the theme changes.
void styleWords(const QTextBlock& block) {
    const int heading = block.blockFormat().headingLevel();
    for (const QTextLayout::FormatRange& range : block.textFormats()) {
        QTextCharFormat format = range.format;
        format.clearProperty(QTextFormat::FontPointSize);
        if (heading > 0) {
            format.setFontWeight(QFont::Bold);
            format.setProperty(QTextFormat::FontSizeAdjustment, 4 - heading);
        }
        if (format.isAnchor())
            format.setForeground(colour::accent);
        QTextCursor words(block);
        words.setPosition(block.position() + range.start);
        words.setPosition(words.position() + range.length, QTextCursor::KeepAnchor);
        words.setCharFormat(format);
    }
}

} // namespace

MarkdownView::MarkdownView() {
    setOpenExternalLinks(true);
    followTheme(this, [this] { restyle(); });
    connect(this, &QTextEdit::textChanged, this, &MarkdownView::finishLoading);
}

bool MarkdownView::findFrom(int position, const QString& words) {
    QTextCursor found = document()->find(words, position);
    if (found.isNull())
        found = document()->find(words, 0);
    if (!found.isNull())
        setTextCursor(found);
    return !found.isNull();
}

QVariant MarkdownView::loadResource(int type, const QUrl& name) {
    QVariant found = QTextBrowser::loadResource(type, name);
    if (type == QTextDocument::ImageResource) {
        const QImage image = QImage::fromData(found.toByteArray());
        return image.width() > imageWidth ? image.scaledToWidth(imageWidth, Qt::SmoothTransformation) : image;
    }
    document()->setLayoutEnabled(false); // Otherwise Qt lays a table out again for each cell that it reads.
    if (type == QTextDocument::HtmlResource)
        return "<pre>" + QString::fromUtf8(found.toByteArray()).toHtmlEscaped() + "</pre>";
    return found;
}

void MarkdownView::doSetSource(const QUrl& name, QTextDocument::ResourceType type) {
    QTextBrowser::doSetSource(name, type);
    for (QTextBlock block = document()->begin(); block.isValid(); block = block.next())
        if (block.blockFormat().headingLevel() > 0 && anchorOf(block.text()) == name.fragment())
            verticalScrollBar()->setValue(qRound(document()->documentLayout()->blockBoundingRect(block).top()));
}

void MarkdownView::finishLoading() {
    if (document()->isLayoutEnabled())
        return;
    const QSignalBlocker blocker(this);
    restyle();
    document()->setLayoutEnabled(true);
}

void MarkdownView::restyle() {
    QTextCursor edit(document());
    edit.beginEditBlock();
    document()->setDocumentMargin(20);
    for (QTextFrame* table : document()->rootFrame()->childFrames())
        styleTable(*table);
    for (QTextBlock block = document()->begin(); block.isValid(); block = block.next()) {
        styleBlock(block);
        styleWords(block);
    }
    edit.endEditBlock();
}

} // namespace burnish
