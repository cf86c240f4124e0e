#include "ui/data/bulk_edit.h"

#include "data/caption.h"
#include "ui/qt_conversions.h"

namespace burnish {
namespace {

// Removes the commas and spaces left around deleted text.
QString closeGaps(QString text) {
    static const QRegularExpression commas(R"( *,( *,)+)");
    static const QRegularExpression spaces(R"(^[ ,]+|[ ,]+$| +(?=[ ,]))", QRegularExpression::MultilineOption);
    static const QRegularExpression strayComma(R"((?<=\|\|\||;;;) *,|, *(?=\.$| \|\|\|))",
                                               QRegularExpression::MultilineOption);
    return text.replace(commas, ",").remove(strayComma).remove(spaces);
}

// A word boundary is required only where the search ends in a word, so that ", blurry" is found too.
QRegularExpression searchPattern(const BulkEdit::Settings& settings) {
    const QString& find = settings.text;
    const auto wordBoundary = [&](const QString& letter, const char* guard) {
        return settings.wholeWords && !letter.isEmpty() && letter.front().isLetterOrNumber() ? guard : "";
    };
    return QRegularExpression(wordBoundary(find.left(1), "(?<!\\w)") + QRegularExpression::escape(find) +
                                  wordBoundary(find.right(1), "(?!\\w)"),
                              QRegularExpression::PatternOptions(QRegularExpression::UseUnicodePropertiesOption)
                                  .setFlag(QRegularExpression::CaseInsensitiveOption, !settings.matchesCase));
}

// Matches any of these tags. kohya's separators ||| and ;;; end a tag too.
QRegularExpression tagPattern(const std::vector<std::string>& tags) {
    QStringList patterns;
    for (const std::string& tag : tags)
        patterns << QRegularExpression::escape(toQt(tag).replace(' ', '_')).replace('_', "[ _]");
    return QRegularExpression(R"((?:^|(?<=[,|;])) *\K(?:)" + patterns.join('|') + R"()(?= *(?:[,|;]|\.?$)))",
                              QRegularExpression::CaseInsensitiveOption | QRegularExpression::MultilineOption);
}

// replace() would expand \1.
QString replaceAll(const QString& text, const QRegularExpression& pattern, const QString& replacement) {
    const QString replaced = text.split(pattern).join(replacement);
    return replacement.isEmpty() && replaced != text ? closeGaps(replaced) : replaced;
}

QString joinWords(const QString& first, const QString& second) {
    static const QRegularExpression noSpaceBefore(R"(^[\s,.;:!?)])");
    if (first.isEmpty() || second.isEmpty())
        return closeGaps(first + second);
    return first.back().isSpace() || second.contains(noSpaceBefore) ? first + second : first + ' ' + second;
}

} // namespace

BulkEdit::BulkEdit(Settings settings) : m_settings(std::move(settings)) {
    const Kind kind = m_settings.kind;
    m_pattern = kind == Kind::Replace ? searchPattern(m_settings) : tagPattern(tagsOf(m_settings.text.toStdString()));
    for (const std::string& tag :
         tagsOf((kind == Kind::AddTag ? m_settings.text : m_settings.replacement).toStdString()))
        m_newTags.emplace_back(toQt(tag), tagPattern({tag}));
}

QString BulkEdit::applyTo(const QString& caption, bool linesAreAlternatives) const {
    const bool hasNoText =
        m_settings.kind == Kind::Replace ? m_settings.text.isEmpty() : tagsOf(m_settings.text.toStdString()).empty();
    if (hasNoText || (m_settings.kind == Kind::RenameTag && m_newTags.empty()))
        return caption;
    QStringList parts = linesAreAlternatives ? caption.split('\n') : QStringList(caption);
    for (QString& part : parts)
        part = applyToOne(part);
    return parts.join('\n');
}

QString BulkEdit::applyToOne(QString caption) const {
    static const QRegularExpression closingMarks(R"((?<=[^.\s])\.$|[ ,]+$)",
                                                 QRegularExpression::UseUnicodePropertiesOption);
    QStringList missing; // No tag is given twice.
    const QString others = m_settings.kind == Kind::RenameTag ? replaceAll(caption, m_pattern, {}) : caption;
    for (const auto& [tag, pattern] : m_newTags)
        if (!others.contains(pattern))
            missing << tag;
    switch (m_settings.kind) {
    case Kind::Replace:
        return replaceAll(caption, m_pattern, m_settings.replacement);
    case Kind::RemoveTag:
        return replaceAll(caption, m_pattern, {});
    case Kind::RenameTag:
        return replaceAll(caption, m_pattern, missing.join(", "));
    case Kind::AddTag:
        if (!caption.isEmpty() && !missing.isEmpty())
            missing.prepend(caption.remove(closingMarks));
        return missing.isEmpty() ? caption : missing.join(", ");
    case Kind::Prepend:
        return joinWords(m_settings.text, caption);
    case Kind::Append:
        return joinWords(caption, m_settings.text);
    }
    return caption;
}

} // namespace burnish
