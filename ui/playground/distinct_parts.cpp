#include "ui/playground/distinct_parts.h"

#include <QRegularExpression>
#include <QSet>

namespace burnish {
namespace {

// Each word with the punctuation before it. A number such as 1.5e-4 is one word.
QStringList wordsOf(const QString& text) {
    static const QRegularExpression word(R"([^\p{L}\p{N}]*(\d+([.:]\d+)?e-?\d+|\d+[.:]\d+|[\p{L}\p{N}]+|$)[\])]*)");
    QStringList words;
    for (const QRegularExpressionMatch& match : word.globalMatch(text))
        if (match.capturedLength() > 0)
            words << match.captured();
    return words;
}

} // namespace

QStringList distinctParts(const QStringList& texts) {
    static const QRegularExpression punctuation(R"(^[\s,._-]+)");
    static const QRegularExpression number(R"(^[^\p{L}\p{N}]*\d)");
    if (QSet(texts.begin(), texts.end()).size() < 2)
        return texts;
    QList<QStringList> all;
    std::ranges::transform(texts, std::back_inserter(all), wordsOf);
    const auto allHave = [&](const auto& isDroppable) {
        return std::ranges::all_of(all,
                                   [&](const QStringList& words) { return words.size() > 1 && isDroppable(words); });
    };
    const auto someNumberFollows = [&] {
        return allHave([&](const QStringList& words) { return words[1].contains(number); }) &&
               !allHave([&](const QStringList& words) { return words[1] == all.front().value(1); });
    };
    while (allHave([&](const QStringList& words) { return words.front() == all.front().front(); }) &&
           !someNumberFollows())
        std::ranges::for_each(all, &QStringList::removeFirst);
    while (allHave([&](const QStringList& words) { return words.back() == all.front().back(); }))
        std::ranges::for_each(all, &QStringList::removeLast);
    QStringList parts;
    for (const QStringList& words : all)
        parts << words.join("").remove(punctuation);
    return parts;
}

} // namespace burnish
