#include "ui/data/bulk_edit_bar.h"

#include "core/text.h"
#include "data/sources/file_names.h"
#include "ui/data/tag_completer.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"
#include "ui/widgets/factories.h"

#include <QScrollBar>
#include <ranges>

namespace burnish {
namespace {

enum ScopeItem : std::uint8_t { AllShown, Selected };

// As HTML: the words that differ, struck out and then in bold, with a few words on either side.
QString describeChange(const QString& before, const QString& after) {
    constexpr qsizetype context = 8; // Words, and the gaps between them.
    static const QRegularExpression wordEdge(R"(\b)", QRegularExpression::UseUnicodePropertiesOption);
    const QStringList old = before.split(wordEdge, Qt::SkipEmptyParts);
    const QStringList now = after.split(wordEdge, Qt::SkipEmptyParts);
    const qsizetype head = std::ranges::mismatch(old, now).in1 - old.begin();
    const qsizetype tail =
        std::mismatch(old.rbegin(), old.rend() - head, now.rbegin(), now.rend() - head).first - old.rbegin();
    const auto html = [](const QStringList& words) { return words.join("").toHtmlEscaped(); };
    return QString("%1<s style='color: %2'>%3</s>&thinsp;<b>%4</b>%5")
        .arg((head > context ? "…" : "") + html(old.first(head).last(std::min(head, context))), colour::danger.name(),
             html(old.mid(head, old.size() - head - tail)), html(now.mid(head, now.size() - head - tail)),
             html(old.last(tail).mid(0, context)) + (tail > context ? "…" : ""));
}

// Of the first line that differs.
QString describeChangedLine(const QString& before, const QString& after) {
    const QStringList old = before.split('\n');
    const QStringList now = after.split('\n');
    const qsizetype line = std::ranges::mismatch(old, now).in1 - old.begin();
    return describeChange(old.value(line), now.value(line));
}

} // namespace

BulkEditBar::BulkEditBar(const DatasetDocument& dataset, const ImageListModel& model, DatasetEditor& editor,
                         TagCounts& tags)
    : m_data(dataset), m_model(model), m_editor(editor),
      m_kind(comboBox(tr("Change"), "bulkKind",
                      {tr("Replace"), tr("Add tag"), tr("Remove tag"), tr("Rename tag"), tr("Prepend"), tr("Append")})),
      m_text(lineEdit(tr("Find"), "find")), m_replacement(lineEdit(tr("Replace with"), "replacement")),
      m_scope(comboBox(tr("Images"), "bulkScope", {tr("All shown"), tr("Selected")})),
      m_matchCase(new QCheckBox(tr("Match case"))), m_wholeWords(new QCheckBox(tr("Whole words"))),
      m_apply(button({}, "applyBulkEdit", "primary")), m_preview(readOnlyText(tr("Preview"), "bulkPreview", "text")) {
    m_wholeWords->setChecked(true);
    m_kind->setMinimumWidth(140);
    m_preview->setFixedHeight(5 * fontMetrics().lineSpacing());
    setLayout(column({row({m_kind, Grow{m_text}, Grow{m_replacement}}, 8), m_preview,
                      row({m_scope, m_matchCase, m_wholeWords, Grow(), m_apply}, 10)},
                     6));

    const auto previewSoon = [this] { m_debounce.start(); };
    for (QLineEdit* field : {m_text, m_replacement}) {
        completeTags(field, tags);
        connect(field, &QLineEdit::textChanged, this, previewSoon);
        connect(field, &QLineEdit::returnPressed, m_apply, &QPushButton::click);
    }
    for (const QCheckBox* box : {m_matchCase, m_wholeWords})
        connect(box, &QCheckBox::toggled, this, previewSoon);
    connect(m_kind, &QComboBox::currentIndexChanged, this, &BulkEditBar::showFields);
    connect(m_scope, &QComboBox::currentIndexChanged, this, previewSoon);
    connect(&model, &ImageListModel::modelReset, this, previewSoon);
    connect(&dataset, &DatasetDocument::scanned, this, previewSoon);
    connect(&dataset, &DatasetDocument::edited, this, [this] { m_debounce.startIfIdle(); });
    connect(m_apply, &QPushButton::clicked, this, [this] {
        m_editor.setCaptions(changedTexts());
        if (kind() == BulkEdit::Kind::Prepend || kind() == BulkEdit::Kind::Append) // Or a second click would repeat it.
            m_text->clear();
    });
}

// One image is selected whenever one has been clicked, which says little about what is meant.
void BulkEditBar::setSelection(std::vector<size_t> images) {
    if (images == m_selection)
        return;
    m_selection = std::move(images);
    m_scope->setItemText(Selected, tr("%L1 selected").arg(m_selection.size()));
    if (m_selection.size() != 1)
        m_scope->setCurrentIndex(m_selection.empty() ? AllShown : Selected);
    m_debounce.start();
}

void BulkEditBar::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    showFields();
}

BulkEdit::Kind BulkEditBar::kind() const {
    return static_cast<BulkEdit::Kind>(m_kind->currentIndex());
}

void BulkEditBar::showFields() {
    const std::array hints{
        tr("Find"), tr("Tags"), tr("Tags"), tr("Tag"), tr("Text for the start"), tr("Text for the end")};
    const bool replaces = kind() == BulkEdit::Kind::Replace;
    m_text->setPlaceholderText(hints.at(m_kind->currentIndex()));
    m_replacement->setPlaceholderText(replaces ? tr("Replace with") : tr("New name"));
    m_replacement->setVisible(replaces || kind() == BulkEdit::Kind::RenameTag);
    m_matchCase->setVisible(replaces);
    m_wholeWords->setVisible(replaces);
    m_text->setFocus();
    showPreview();
}

std::map<size_t, std::string> BulkEditBar::changedTexts() const {
    const BulkEdit edit(
        {kind(), m_text->text(), m_replacement->text(), m_matchCase->isChecked(), m_wholeWords->isChecked()});
    std::map<size_t, std::string> texts;
    for (const size_t index : m_scope->currentIndex() == Selected ? m_selection : m_model.shown()) {
        const DatasetImage& image = m_data.images().at(index);
        const QString before = toQt(image.textOrFallback());
        const QString after = edit.applyTo(before, before.contains('\n') && image.alternatives().size() > 1);
        if (after != before && m_editor.canEdit(index))
            texts[index] = after.toStdString();
    }
    return texts;
}

void BulkEditBar::showPreview() {
    constexpr int maxPreviewed = 50;
    if (!isVisible())
        return;
    const std::map<size_t, std::string> texts = changedTexts();
    m_apply->setText(tr("Change %1").arg(toQt(counted(std::ssize(texts), "caption"))));
    m_apply->setEnabled(!texts.empty());
    m_preview->setPlaceholderText(m_text->text().isEmpty() ? tr("The changes show here before they are made.")
                                                           : tr("No caption would change."));
    m_preview->clear();
    for (const auto& [index, text] : texts | std::views::take(maxPreviewed)) {
        const DatasetImage& image = m_data.images()[index];
        m_preview->appendHtml(QString("<span style='color: %1'>%2</span>&nbsp; %3")
                                  .arg(colour::quiet.name(),
                                       toQt(std::string(lastPartOf(image.file.name))).toHtmlEscaped(),
                                       describeChangedLine(toQt(image.textOrFallback()), toQt(text))));
    }
    m_preview->verticalScrollBar()->setValue(0);
}

} // namespace burnish
