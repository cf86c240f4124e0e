#include "ui/data/image_grid.h"

#include "ui/data/image_list_model.h"
#include "ui/data/tag_completer.h"
#include "ui/theme.h"
#include "ui/widgets/factories.h"

#include <QKeyEvent>
#include <QPainter>
#include <QPlainTextEdit>
#include <QStyledItemDelegate>

namespace burnish {
namespace {

constexpr int lineHeight = 18;
constexpr int inset = 6;
constexpr int arrowWidth = 12;

// The inline caption editor, with a hint while it is unsaved.
class CaptionField final : public QPlainTextEdit {
public:
    explicit CaptionField(QWidget* parent) : QPlainTextEdit(parent) {
        setObjectName("captionField");
        setStyleClass(this, "field");
        setTabChangesFocus(true);
        setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
        setViewportMargins(0, 0, 0, lineHeight);
        QLabel* hint = label(ImageGrid::tr("Shift+Return starts an alternative"), "quiet");
        setLayout(padded(column({Grow(), hint}), 8, 4));
        connect(this, &QPlainTextEdit::modificationChanged, hint, [hint](bool modified) {
            hint->setText(modified ? ImageGrid::tr("Unsaved. Return saves, Esc cancels")
                                   : ImageGrid::tr("Shift+Return starts an alternative"));
            setStyleClass(hint, modified ? "warning" : "quiet");
        });
    }
};

void drawBadge(QPainter& painter, QPoint corner, const QString& text, const QFont& font, const QColor& fill) {
    const QRect badge(corner, QFontMetrics(font).size(Qt::TextSingleLine, text) + QSize(10, 2));
    painter.save();
    painter.fillRect(badge, fill);
    painter.setFont(font);
    painter.setPen(colour::surface);
    painter.drawText(badge, Qt::AlignCenter, text);
    painter.restore();
}

// The first reference, with an arrow towards its target on the right.
void drawReference(QPainter& painter, const QRect& frame, const QModelIndex& index, const QFont& font) {
    const QVariant reference = index.data(ImageListModel::referenceRole);
    if (!reference.isValid())
        return;
    const QRect drawn = drawFitted(painter, frame, reference.value<QImage>());
    if (const int count = index.data(ImageListModel::referenceCountRole).toInt(); count > 1)
        drawBadge(painter, drawn.topLeft(), ImageGrid::tr("1 of %L1").arg(count), font, colour::quiet);
    painter.setPen(colour::quiet);
    painter.drawText(QRect(frame.topRight(), QSize(arrowWidth + 1, frame.height())), Qt::AlignCenter, "›");
}

// A coloured frame with a label in its corner.
void markAsRegularisation(QPainter& painter, const QRect& image, const QFont& font) {
    painter.setPen(QPen(colour::series, 2, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
    painter.drawRect(image.adjusted(1, 1, -1, -1));
    drawBadge(painter, image.topLeft(), ImageGrid::tr("Regularisation"), font, colour::series);
}

class ImageDelegate final : public QStyledItemDelegate {
public:
    ImageDelegate(TileView* view, TagCounts& tags) : QStyledItemDelegate(view), m_view(view), m_tags(&tags) {}

    QSize sizeHint(const QStyleOptionViewItem&, const QModelIndex&) const override { return m_view->gridSize(); }

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        painter->save();
        if (option.state.testFlag(QStyle::State_Selected)) {
            painter->setRenderHint(QPainter::Antialiasing);
            painter->setPen(option.state.testFlag(QStyle::State_HasFocus) ? QPen(colour::accent) : Qt::NoPen);
            painter->setBrush(colour::accentWash);
            painter->drawRoundedRect(QRectF(option.rect).adjusted(0.5, 0.5, -2.5, -2.5), 6, 6);
        }
        const int width = option.rect.width() - 2 * inset - 2;
        const int side = sideIn(option.rect);
        const QRect frame(option.rect.topLeft() + QPoint(inset, inset), QSize(side, side));
        const bool leftOut = index.data(ImageListModel::leftOutRole).toBool();
        painter->setOpacity(leftOut ? 0.3 : 1);
        const QRect drawn =
            drawFitted(*painter, frame.translated(width - side, 0), index.data(Qt::DecorationRole).value<QImage>());
        QFont small = option.font;
        small.setPointSizeF(8.5);
        if (m_view->imagesPerTile() > 1)
            drawReference(*painter, frame, index, small);
        if (index.data(ImageListModel::regularisationRole).toBool())
            markAsRegularisation(*painter, drawn, small);
        painter->setOpacity(1);

        QRect line(frame.left(), frame.bottom() + 4, width, lineHeight);
        const auto write = [&](const QString& text, const QColor& pen) {
            painter->setPen(pen);
            painter->drawText(line, Qt::AlignVCenter | Qt::TextSingleLine,
                              painter->fontMetrics().elidedText(text.left(200), Qt::ElideRight, width));
            line.translate(0, lineHeight - 1);
        };
        const QString caption = index.data().toString();
        write(caption.isEmpty() ? ImageGrid::tr("No caption") : caption,
              caption.isEmpty() || leftOut ? colour::disabled : colour::ink);
        painter->setFont(small);
        if (const bool unsaved = index.data(ImageListModel::unsavedRole).toBool(); unsaved || leftOut)
            write(unsaved ? ImageGrid::tr("Saving…") : ImageGrid::tr("Left out"), colour::accent);
        else
            write(index.data(ImageListModel::infoRole).toString(), colour::quiet);
        painter->restore();
    }

    QWidget* createEditor(QWidget* parent, const QStyleOptionViewItem&, const QModelIndex&) const override {
        auto* field = new CaptionField(parent);
        completeTags(field, *m_tags);
        return field;
    }

    // Called again whenever the row changes, as when its thumbnail comes, which must not undo any typing.
    void setEditorData(QWidget* editor, const QModelIndex& index) const override {
        auto* field = static_cast<CaptionField*>(editor);
        if (!field->document()->isModified()) {
            field->setPlainText(index.data(Qt::EditRole).toString());
            field->moveCursor(QTextCursor::End);
        }
    }

    void setModelData(QWidget* editor, QAbstractItemModel* model, const QModelIndex& index) const override {
        if (const auto* field = static_cast<CaptionField*>(editor); field->document()->isModified())
            model->setData(index, field->toPlainText());
    }

    void updateEditorGeometry(QWidget* editor, const QStyleOptionViewItem& option, const QModelIndex&) const override {
        QRect editorRect(option.rect.left(), option.rect.top() + sideIn(option.rect) + inset + 2, 340, 150);
        const QRect viewportRect = m_view->viewport()->rect();
        editorRect.translate(std::min(0, viewportRect.right() - editorRect.right()),
                             std::min(0, viewportRect.bottom() - editorRect.bottom()));
        editor->setGeometry(editorRect);
    }

protected:
    bool eventFilter(QObject* editor, QEvent* event) override {
        const auto* key = event->type() == QEvent::KeyPress ? static_cast<QKeyEvent*>(event) : nullptr;
        if (key == nullptr || (key->key() != Qt::Key_Return && key->key() != Qt::Key_Enter))
            return QStyledItemDelegate::eventFilter(editor, event);
        auto* field = static_cast<CaptionField*>(editor);
        if (key->modifiers().testFlag(Qt::ShiftModifier)) {
            field->insertPlainText("\n");
        } else {
            emit commitData(field);
            emit closeEditor(field);
        }
        return true;
    }

private:
    int sideIn(const QRect& cell) const {
        const int images = m_view->imagesPerTile();
        return (cell.width() - 2 * inset - 2 - (images - 1) * arrowWidth) / images;
    }

    TileView* m_view;
    TagCounts* m_tags;
};

} // namespace

ImageGrid::ImageGrid(TagCounts& tags) : TileView(Tiles::Single, 112, 2 * lineHeight + 2 * inset + 6) {
    setObjectName("images");
    setAccessibleName(tr("Images"));
    setItemDelegate(new ImageDelegate(this, tags));
    setSelectionMode(ExtendedSelection);
    setEditTriggers(DoubleClicked | EditKeyPressed);
}

void ImageGrid::keyPressEvent(QKeyEvent* event) {
    const bool isReturn = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
    if (event->key() == Qt::Key_Delete)
        emit leaveOutRequested();
    else if (isReturn)
        edit(currentIndex(), AllEditTriggers, nullptr);
    else
        TileView::keyPressEvent(event);
}

void ImageGrid::paintEvent(QPaintEvent* event) {
    TileView::paintEvent(event);
    if (model()->rowCount() == 0) {
        QPainter painter(viewport());
        painter.setPen(colour::quiet);
        painter.drawText(viewport()->rect(), Qt::AlignCenter, tr("No images to show"));
    }
}

} // namespace burnish
