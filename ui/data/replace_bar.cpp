#include "ui/data/replace_bar.h"

#include "core/text.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"

#include <QCheckBox>
#include <QLineEdit>

namespace burnish {
namespace {

// Removes the commas and spaces left around deleted text.
QString closeGaps(QString text) {
    static const QRegularExpression commas(R"( *,( *,)+)");
    static const QRegularExpression spaces(R"(^[ ,]+|[ ,]+$| +(?=[ ,]))", QRegularExpression::MultilineOption);
    return text.replace(commas, ",").remove(spaces);
}

} // namespace

ReplaceBar::ReplaceBar(const DatasetDocument& dataset, const ImageListModel& model, DatasetEditor& editor)
    : m_data(dataset), m_model(model), m_editor(editor), m_find(lineEdit(tr("Find"), "find")),
      m_replacement(lineEdit(tr("Replace with"), "replacement")), m_matchCase(new QCheckBox(tr("Match case"))),
      m_wholeWords(new QCheckBox(tr("Whole words"))), m_replace(button({}, "replaceAll", "primary")) {
    m_wholeWords->setChecked(true);
    m_replace->setToolTip(tr("Only in the images that are shown"));
    setLayout(row({Grow{m_find}, Grow{m_replacement}, m_matchCase, m_wholeWords, m_replace}, 10));

    const auto recountSoon = [this] { m_debounce.start(); };
    for (const QLineEdit* field : {m_find, m_replacement})
        connect(field, &QLineEdit::textChanged, this, recountSoon);
    for (const QCheckBox* box : {m_matchCase, m_wholeWords})
        connect(box, &QCheckBox::toggled, this, recountSoon);
    connect(&model, &ImageListModel::modelReset, this, recountSoon);
    connect(&dataset, &DatasetDocument::scanned, this, recountSoon);
    connect(&dataset, &DatasetDocument::edited, this, recountSoon);
    connect(m_replace, &QPushButton::clicked, this, [this] { m_editor.setCaptions(replacements()); });
}

void ReplaceBar::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    showCount();
    m_find->setFocus();
}

std::map<size_t, std::string> ReplaceBar::replacements() const {
    const QString find = m_find->text();
    if (find.isEmpty())
        return {};
    // A word boundary is required only where the search ends in a word, so that ", blurry" is found too.
    const auto wordBoundary = [&](QChar letter, const char* guard) {
        return m_wholeWords->isChecked() && letter.isLetterOrNumber() ? guard : "";
    };
    const QRegularExpression pattern(
        wordBoundary(find.front(), "(?<!\\w)") + QRegularExpression::escape(find) +
            wordBoundary(find.back(), "(?!\\w)"),
        QRegularExpression::PatternOptions(QRegularExpression::UseUnicodePropertiesOption)
            .setFlag(QRegularExpression::CaseInsensitiveOption, !m_matchCase->isChecked()));
    std::map<size_t, std::string> texts;
    for (const size_t image : m_model.shown()) {
        const QString before = toQt(m_data.images()[image].textOrFallback());
        const QString after = before.split(pattern).join(m_replacement->text()); // replace() would expand \1.
        if (after != before && m_editor.canEdit(image))
            texts[image] = (m_replacement->text().isEmpty() ? closeGaps(after) : after).toStdString();
    }
    return texts;
}

void ReplaceBar::showCount() {
    const int64_t count = isVisible() ? std::ssize(replacements()) : 0;
    m_replace->setText(tr("Replace in %1").arg(toQt(counted(count, "caption"))));
    m_replace->setEnabled(count > 0);
}

} // namespace burnish
