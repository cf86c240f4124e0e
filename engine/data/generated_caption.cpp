#include "data/generated_caption.h"

#include <QRegularExpression>

namespace burnish {
namespace {

QRegularExpression replyPattern(const char* pattern) {
    return QRegularExpression(pattern, QRegularExpression::CaseInsensitiveOption);
}

// A line break would start an alternative caption.
QString asPlainLine(QString text) {
    static const QRegularExpression reasoning = replyPattern(R"((?s)^.*</think>|<think>.*$)");
    static const QRegularExpression preamble = replyPattern(
        R"(^\s*(?:(?:sure|certainly|of course|okay)[,.!] *)?here(?:['’]s| is)\b[^\n:]*\b(?:caption|description)\b[^\n:]*:)");
    static const QRegularExpression markup(R"((?m)^ *#+ .*$|^ *```.*$|^ *(?:[-*•]|\d+\.) +|\*\*|\x{FFFD})");
    static const QRegularExpression unpunctuatedBreak(R"((?<=[^\s.,;:!?])[ \t]*\n\s*(?=\S))");
    static const QRegularExpression controls(R"([\p{Cc}\p{Zl}\p{Zp}])");
    static const QRegularExpression label = replyPattern(R"(^(?:caption|description|assistant): *)");
    static const QRegularExpression quoted(R"(^["“]([^"“”]*)["”]$)");
    text.remove('\r').remove(reasoning).remove(markup).remove(preamble).replace(unpunctuatedBreak, ", ");
    return text.replace(controls, " ").simplified().remove(label).replace(quoted, "\\1");
}

// "A black and white photo of" stays, since it says something.
QString withoutOpening(QString text) {
    static const QRegularExpression opening = replyPattern(
        "^(?:(?:in )?(?:the|this) (?:given |provided )?(?:image|picture|photo|photograph)(?:,? (?:we|i|you|one) can "
        "(?:see|observe)(?: that)?(?: there (?:is|are))?|,? there (?:is|are)| "
        "(?:shows|depicts|features|displays|captures|"
        "showcases|portrays|presents|contains|appears to (?:be|show|depict)|is of|is)|,)|this is (?:an image|a "
        "picture) of|"
        "this is|an image of|a picture of) ");
    if (!text.contains(opening))
        return text;
    while (text.contains(opening))
        text.remove(opening);
    return text.left(1).toUpper() + text.mid(1);
}

// Small models that decode greedily fall into loops. If no sentence is whole, the clauses of the first are kept.
QString wholeSentencesOnce(const QString& text, bool wasCut) {
    static const QRegularExpression betweenSentences(R"((?<=[.!?]|[.!?]["”)]) )");
    static const QRegularExpression ending(R"([.!?]["”)]?$)");
    QStringList sentences = text.split(betweenSentences);
    if (wasCut && !text.contains(ending)) {
        QStringList clauses = sentences.takeLast().split(", ");
        clauses.resize(std::max<qsizetype>(1, clauses.size() - 1));
        clauses.removeDuplicates();
        if (sentences.isEmpty())
            sentences << clauses.join(", ");
    }
    sentences.removeDuplicates();
    return sentences.join(' ');
}

} // namespace

std::string captionFrom(const ModelReply& reply) {
    static const QRegularExpression refusal =
        replyPattern(R"(^(?:sorry\b|i(?:['’]m| am) (?:sorry|unable|not able)\b|i (?:can['’]?t|cannot|won['’]t)\b))");
    const QString line = asPlainLine(QString::fromStdString(reply.text));
    return line.contains(refusal) ? "" : wholeSentencesOnce(withoutOpening(line), reply.wasCut).toStdString();
}

} // namespace burnish
