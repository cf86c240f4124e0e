#include "ui/data/caption_editor.h"

#include "core/text.h"
#include "ui/data/tag_completer.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/tile_view.h"

#include <QKeyEvent>
#include <QPainter>

namespace burnish {

constexpr int64_t largeImageSide = 1600;

// The whole image, with the first of its references to the left.
class CaptionEditor::LargeImage final : public QWidget {
public:
    void showImage(const DatasetImage& image) {
        std::vector files{image.file};
        if (!image.references.empty())
            files.insert(files.begin(), image.references.front().file);
        m_images.clear();
        update();
        m_loading.start(
            [files](const auto&) {
                QList<QImage> images;
                for (const DataFile& file : files)
                    images << renderCrop(file, {}, largeImageSide);
                return images;
            },
            [this](const QList<QImage>& images) {
                m_images = images;
                update();
            });
    }

protected:
    void paintEvent(QPaintEvent*) override {
        QPainter painter(this);
        const int count = static_cast<int>(m_images.size());
        for (int index = 0; index < count; ++index)
            drawFitted(painter, {index * width() / count, 0, width() / count - 4, height()}, m_images[index]);
    }

private:
    QList<QImage> m_images;
    BackgroundJob m_loading;
};

CaptionEditor::CaptionEditor(const DatasetDocument& dataset, const ImageListModel& model, DatasetEditor& editor,
                             TagCounts& tags)
    : m_data(dataset), m_model(model), m_editor(editor), m_view(new LargeImage),
      m_name(named(elidedLabel("heading", Qt::ElideLeft), "editedImage")), m_place(label({}, "quiet")),
      m_field(named(new QPlainTextEdit, "largeCaption", tr("Caption"))), m_state(named(paragraph(), "captionState")),
      m_previous(button(tr("Previous"), "previousImage")), m_next(button({}, "nextImage", "primary")) {
    setStyleClass(m_field, "field");
    m_field->setTabChangesFocus(true);
    m_field->installEventFilter(this);
    completeTags(m_field, tags);
    QPushButton* done = button(tr("Back to the grid"), "closeEditor");
    QLabel* keys =
        paragraph(tr("Return saves and goes on. Page Up and Page Down go back and forth. Shift+Return starts "
                     "an alternative. Esc drops your changes, or closes."),
                  "help");
    QLayout* side = column(
        {row({Grow{m_name}, m_place}), Grow{m_field}, m_state, keys, row({done, Grow(), m_previous, m_next}, 8)}, 8);
    setLayout(row({Grow{m_view, 3}, Grow{side, 2}}, 16));

    connect(done, &QPushButton::clicked, this, &CaptionEditor::finish);
    connect(m_previous, &QPushButton::clicked, this, [this] { step(-1); });
    connect(m_next, &QPushButton::clicked, this, [this] { step(1); });
    connect(m_field, &QPlainTextEdit::textChanged, this, &CaptionEditor::showState);
    connect(m_field, &QPlainTextEdit::modificationChanged, this, &CaptionEditor::showState);
    connect(&model, &ImageListModel::modelReset, this, &CaptionEditor::showState);
    connect(&dataset, &DatasetDocument::edited, this, &CaptionEditor::showCaption);
    connect(&dataset, &DatasetDocument::aboutToClose, this, [this] { m_image.reset(); });
    connect(&dataset, &DatasetDocument::scanned, this, [this] {
        if (m_path.empty())
            return;
        const auto found =
            std::ranges::find(m_data.images(), m_path, [](const DatasetImage& each) { return each.file.path; });
        if (found != m_data.images().end())
            m_image = found - m_data.images().begin();
        else
            finish();
        if (!m_field->hasFocus())
            save();
        showCaption();
    });
}

void CaptionEditor::open(size_t image) {
    const DatasetImage& opened = m_data.images().at(image);
    m_image = image;
    m_path = opened.file.path;
    m_name->setText(toQt(opened.file.name));
    m_view->showImage(opened);
    m_field->document()->setModified(false);
    showCaption();
    m_field->setFocus();
}

// A caption that arrives, or is undone, must not replace what is being typed.
void CaptionEditor::showCaption() {
    if (!m_image)
        return;
    const QString text = toQt(m_data.images()[*m_image].textOrFallback());
    if (!m_field->document()->isModified() && text != m_field->toPlainText()) {
        m_field->setPlainText(text);
        m_field->moveCursor(QTextCursor::End);
    }
    m_field->setReadOnly(!m_editor.canEdit(*m_image));
    showState();
}

std::optional<int> CaptionEditor::shownRow() const {
    const auto found = std::ranges::find(m_model.shown(), m_image);
    return found != m_model.shown().end() ? std::optional<int>(found - m_model.shown().begin()) : std::nullopt;
}

void CaptionEditor::showState() {
    if (!m_image)
        return;
    const int place = shownRow().value_or(-1);
    const DatasetImage& image = m_data.images()[*m_image];
    const TokenCounter& counter = m_model.tokens();
    const int64_t tokens = counter.count(image.finalise(m_field->toPlainText().toStdString()));
    const bool isUnsaved = m_field->document()->isModified();
    QStringList parts{toQt(counted(tokens, "token"))};
    if (tokens > counter.maxTokens)
        parts << tr("the model reads only %L1").arg(counter.maxTokens);
    if (isUnsaved || image.captionFile.empty())
        parts << (isUnsaved ? tr("Unsaved") : tr("Unpack its archive to edit captions"));
    m_state->setText(parts.join(" · "));
    setStyleClass(m_state, parts.size() > 1 ? "warning" : "quiet");
    m_place->setText(place >= 0 ? tr("%L1 of %L2").arg(place + 1).arg(m_model.rowCount()) : "");
    m_previous->setEnabled(place > 0);
    m_next->setText(place + 1 < m_model.rowCount() ? tr("Save and next") : tr("Save and close"));
}

void CaptionEditor::save() {
    if (!m_image || !m_field->document()->isModified())
        return;
    const std::string text = m_field->toPlainText().toStdString();
    m_field->document()->setModified(false);
    m_editor.setCaptions({{*m_image, text}});
}

// An image that a filter has taken away is followed by the first.
void CaptionEditor::step(int rows) {
    if (!m_image)
        return;
    save();
    if (const int next = shownRow().value_or(-1) + rows; next >= m_model.rowCount())
        finish();
    else if (next >= 0)
        open(m_model.shown()[next]);
}

// What has been typed during a scan cannot be saved before its end.
void CaptionEditor::finish() {
    if (m_data.isScanning() && m_field->document()->isModified() && !m_path.empty())
        return;
    save();
    m_path.clear();
    emit closed(std::exchange(m_image, std::nullopt));
}

bool CaptionEditor::handleKey(const QKeyEvent& key) {
    const bool isReturn = key.key() == Qt::Key_Return || key.key() == Qt::Key_Enter;
    if (isReturn && key.modifiers().testFlag(Qt::ShiftModifier)) {
        m_field->insertPlainText(m_field->isReadOnly() ? "" : "\n");
    } else if (isReturn || key.key() == Qt::Key_PageDown || key.key() == Qt::Key_PageUp) {
        step(key.key() == Qt::Key_PageUp ? -1 : 1);
    } else if (key.key() == Qt::Key_Escape && m_field->document()->isModified()) {
        m_field->document()->setModified(false);
        showCaption();
    } else if (key.key() == Qt::Key_Escape) {
        finish();
    } else {
        return false;
    }
    return true;
}

// Ctrl+Return, by which other tools save a caption, must not start a run from here.
bool CaptionEditor::eventFilter(QObject* watched, QEvent* event) {
    if (event->type() == QEvent::FocusOut && static_cast<QFocusEvent*>(event)->reason() != Qt::PopupFocusReason)
        save();
    if (event->type() == QEvent::ShortcutOverride && static_cast<QKeyEvent*>(event)->key() == Qt::Key_Return) {
        event->accept();
        return true;
    }
    return event->type() == QEvent::KeyPress ? handleKey(*static_cast<QKeyEvent*>(event))
                                             : QWidget::eventFilter(watched, event);
}

} // namespace burnish
