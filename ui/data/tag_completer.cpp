#include "ui/data/tag_completer.h"

#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"

#include <QAbstractItemView>
#include <QCompleter>
#include <QCoreApplication>
#include <QKeyEvent>
#include <QStringListModel>
#include <QTextBlock>

namespace burnish {
namespace {

class TagCompleter final : public QCompleter {
public:
    // Puts a tag in the place of so many letters before the cursor.
    using Insert = std::function<void(int typedLetters, const QString& tag)>;

    TagCompleter(QWidget* field, TagCounts& counts, const Insert& insert) : QCompleter(field), m_counts(counts) {
        setModel(&m_matches);
        setWidget(field);
        setCompletionMode(PopupCompletion);
        setStyleClass(popup(), "completions");
        named(popup(), "tagCompletions", tr("Tags"));
        connect(this, qOverload<const QString&>(&QCompleter::activated), field,
                [this, insert](const QString& tag) { insert(m_typedLetters, tag); });
    }

    // `place` is where the popup goes, in the field.
    void suggest(const QString& beforeCursor, const QString& afterCursor, const QRect& place) {
        constexpr qsizetype maxMatches = 8;
        constexpr size_t maxTagBytes = 40; // Anything longer is a clause of prose.
        static const QRegularExpression lastTag(R"([^,\s][^,]*$)");
        const QString typed = lastTag.match(beforeCursor).captured();
        const bool isAtTagsEnd = afterCursor.isEmpty() || afterCursor.startsWith(',');
        const auto spaced = [](QString tag) { return tag.replace('_', ' '); };
        QStringList matches;
        for (const auto& [tag, count] : m_counts.tags()) {
            if (typed.size() < 2 || !isAtTagsEnd || matches.size() == maxMatches)
                break;
            if (tag.size() <= maxTagBytes && spaced(toQt(tag)).startsWith(spaced(typed), Qt::CaseInsensitive) &&
                toQt(tag) != typed)
                matches << toQt(tag);
        }
        m_typedLetters = static_cast<int>(typed.size());
        m_matches.setStringList(matches);
        if (matches.isEmpty())
            popup()->hide();
        else
            complete(place);
    }

protected:
    // Unless a tag has been picked, Return means what it always does in the field.
    bool eventFilter(QObject* watched, QEvent* event) override {
        if (event->type() == QEvent::FocusIn || event->type() == QEvent::KeyPress)
            m_counts.refresh();
        const int key =
            watched != widget() && event->type() == QEvent::KeyPress ? static_cast<QKeyEvent*>(event)->key() : 0;
        if (key != Qt::Key_Tab && key != Qt::Key_Return && key != Qt::Key_Enter && key != Qt::Key_Escape)
            return QCompleter::eventFilter(watched, event);
        const int picked = popup()->currentIndex().row();
        popup()->hide();
        if (key == Qt::Key_Escape)
            return true;
        if (key == Qt::Key_Tab || picked >= 0)
            emit activated(m_matches.stringList().at(std::max(0, picked)));
        else
            QCoreApplication::sendEvent(widget(), event);
        return true;
    }

private:
    TagCounts& m_counts;
    QStringListModel m_matches;
    int m_typedLetters = 0;
};

} // namespace

void completeTags(QLineEdit* field, TagCounts& counts) {
    auto* completer = new TagCompleter(field, counts, [field](int typedLetters, const QString& tag) {
        field->cursorBackward(true, typedLetters);
        field->insert(tag);
    });
    QObject::connect(field, &QLineEdit::textEdited, completer, [=](const QString& text) {
        completer->suggest(text.left(field->cursorPosition()), text.mid(field->cursorPosition()), {});
    });
}

void completeTags(QPlainTextEdit* field, TagCounts& counts) {
    auto* completer = new TagCompleter(field, counts, [field](int typedLetters, const QString& tag) {
        QTextCursor cursor = field->textCursor();
        cursor.movePosition(QTextCursor::Left, QTextCursor::KeepAnchor, typedLetters);
        cursor.insertText(tag);
    });
    QObject::connect(field, &QPlainTextEdit::textChanged, completer, [=] {
        const QTextCursor cursor = field->textCursor();
        const QString line = field->document()->isModified() ? cursor.block().text() : QString();
        completer->suggest(line.left(cursor.positionInBlock()), line.mid(cursor.positionInBlock()),
                           field->cursorRect().adjusted(0, 0, 240, 6));
    });
}

} // namespace burnish
