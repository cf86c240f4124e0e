#include "data/caption.h"

#include "core/hash.h"
#include "core/rng_key.h"
#include "core/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

namespace burnish {
namespace {

constexpr std::array<std::string_view, 2> triggerPlaceholders{"[trigger]", "[name]"};

using Texts = std::vector<std::string>;

constexpr size_t maxExpansions = 64;

Texts splitNonEmpty(std::string_view text, char separator) {
    Texts parts;
    for (const std::string& part : split(text, separator))
        if (!trimmed(part).empty())
            parts.emplace_back(trimmed(part));
    return parts;
}

bool isJsonText(std::string_view text) {
    return (text.starts_with('{') || text.starts_with('[')) && nlohmann::json::accept(text);
}

bool endsWithAnyOf(const std::string& line, std::string_view marks) {
    return marks.find(line.back()) != std::string_view::npos;
}

// "no_humans" or "blue sky", but not "a dog".
bool isOneTag(const std::string& line) {
    const Texts words = splitNonEmpty(asciiLower(line), ' ');
    return line.find(',') == std::string::npos && !line.ends_with('.') && words.size() <= 3 && words.front() != "a" &&
           words.front() != "an" && words.front() != "the";
}

bool isOneCaption(std::string_view text, const Texts& lines) {
    const auto endsOpen = [](const std::string& line) { return endsWithAnyOf(line, ",:"); };
    const auto isBullet = [](const std::string& line) {
        return line.starts_with("- ") || line.starts_with("* ") || line.starts_with("1. ");
    };
    // Alternatives may also each end in a comma, but then they usually start with the same tag.
    const bool endInCommas = std::ranges::all_of(lines, endsOpen) && split(lines[0], ',')[0] != split(lines[1], ',')[0];
    const auto isWrapped = [](const std::string& line, const std::string& next) {
        return !endsWithAnyOf(line, ".!?") && next.front() >= 'a' && next.front() <= 'z';
    };
    // Alternatives each restate the subject ("A ..."), and do not mix a lone tag with a tag list.
    const auto continuesProse = [opening = split(lines[0], ' ')[0]](const std::string& line) {
        const std::string word = split(line, ' ')[0];
        return line.ends_with('.') && (word == "The" || (word != opening && word != "A" && word != "An"));
    };
    const bool isParagraph =
        lines.front().ends_with('.') && std::any_of(lines.begin() + 1, lines.end(), continuesProse);
    const bool hasHeading = isOneTag(lines[0]) && lines[1].find(',') != std::string::npos;
    const bool isProse = lines.front().front() >= 'A' && lines.front().front() <= 'Z' && lines.back().ends_with('.');
    return text.find("\n\n") != std::string_view::npos || isJsonText(text) || std::ranges::any_of(lines, isBullet) ||
           endInCommas || isParagraph || hasHeading ||
           (!endsOpen(lines.back()) && std::ranges::any_of(lines, endsOpen)) ||
           (isProse && std::ranges::adjacent_find(lines, isWrapped) != lines.end()) ||
           (lines.size() > 2 && std::ranges::all_of(lines, isOneTag));
}

// Lines of tags are joined with commas, and prose with spaces.
std::string joinLines(std::string_view text, const Texts& lines) {
    const bool areTags = !isJsonText(text) && !endsWithAnyOf(lines.back(), ".!?");
    std::string caption;
    for (const std::string& line : lines) {
        if (!caption.empty())
            caption += areTags && !endsWithAnyOf(caption, ".!?,:;") ? ", " : " ";
        caption += line;
    }
    return caption;
}

bool hasBarInBraces(const std::string& caption) {
    for (size_t start = caption.find('{'); start != std::string::npos;) {
        const size_t end = caption.find('}', start);
        if (end != std::string::npos && caption.find('|', start) < end)
            return true;
        start = caption.find('{', end);
    }
    return false;
}

// The options for each segment of a caption. Braces are literal unless some pair contains a bar; {{ is then an escape.
std::vector<Texts> parseWildcards(const std::string& caption) {
    if (!hasBarInBraces(caption) || isJsonText(caption))
        return {{caption}};
    std::vector<Texts> segments{{""}};
    const size_t lastEnd = caption.rfind('}');
    for (size_t position = 0; position < caption.size(); ++position) {
        const char letter = caption[position];
        if ((letter == '{' || letter == '}') && caption[position + 1] == letter) {
            segments.back().front() += caption[++position];
        } else if (letter == '{' && position < lastEnd) {
            const size_t end = caption.find('}', position);
            segments.insert(segments.end(), {split(caption.substr(position + 1, end - position - 1), "|"), {""}});
            position = end;
        } else {
            segments.back().front() += letter;
        }
    }
    return segments;
}

// Saturates just above `maxExpansions`.
size_t countCombinations(const std::vector<Texts>& segments) {
    size_t count = 1;
    for (const Texts& words : segments)
        count = std::min(count * words.size(), maxExpansions + 1);
    return count;
}

bool isWordLetter(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_';
}

// "zxy dog" is in "Zxy dog, asleep", but not in "zxy dogma".
bool containsPhrase(const std::string& caption, const std::string& words) {
    const std::string text = concat(" ", asciiLower(caption), " ");
    const std::string wanted = asciiLower(words);
    for (size_t position = text.find(wanted, 1); position != std::string::npos;
         position = text.find(wanted, position + 1))
        if (!(isWordLetter(text[position - 1]) && isWordLetter(wanted.front())) &&
            !(isWordLetter(text[position + wanted.size()]) && isWordLetter(wanted.back())))
            return true;
    return false;
}

std::string withTrigger(std::string caption, const std::string& trigger) {
    for (const std::string_view placeholder : triggerPlaceholders)
        caption = join(split(caption, placeholder), trigger);
    Texts tags = tagsOf(trigger);
    std::erase_if(tags, [&](const std::string& tag) { return containsPhrase(caption, tag); });
    if (!trimmed(caption).empty())
        tags.emplace_back(trimmed(caption));
    return join(tags, ", ");
}

} // namespace

std::string tidyCaption(std::string_view text) {
    Texts lines;
    for (const std::string& line : split(trimmed(text), '\n'))
        if (!trimmed(line).empty() || (!lines.empty() && !lines.back().empty()))
            lines.emplace_back(trimmed(line));
    return join(lines, "\n");
}

std::string_view findPlaceholder(std::string_view caption) {
    const auto* const found = std::ranges::find_if(
        triggerPlaceholders, [&](std::string_view each) { return caption.find(each) != std::string_view::npos; });
    return found != triggerPlaceholders.end() ? *found : "";
}

std::string printableAscii(std::string bytes) {
    std::erase_if(bytes, [](char letter) { return letter <= ' ' || letter > '~'; });
    return bytes;
}

Texts splitAlternatives(std::string_view text, CaptionLines lines) {
    if (lines == CaptionLines::Auto && text.starts_with("```") && text.ends_with("\n```")) { // A Markdown code fence.
        text = trimmed(text.substr(text.find('\n'), text.rfind('\n') - text.find('\n')));
        lines = CaptionLines::Joined;
    }
    Texts parts = splitNonEmpty(text, '\n');
    if (parts.size() > 1 &&
        (lines == CaptionLines::Joined || (lines == CaptionLines::Auto && isOneCaption(text, parts))))
        return {joinLines(text, parts)};
    parts.resize(std::max<size_t>(parts.size(), 1));
    return parts;
}

size_t countExpansions(const std::string& caption) {
    const std::vector<Texts> segments = parseWildcards(caption);
    return std::max(std::min(countCombinations(segments), maxExpansions),
                    std::ranges::max_element(segments, {}, &Texts::size)->size());
}

std::string expandWildcards(const std::string& caption, size_t expansion) {
    const std::vector<Texts> segments = parseWildcards(caption);
    const bool areMany = countCombinations(segments) > maxExpansions;
    std::string text;
    size_t digits = expansion;
    for (size_t position = 0; position < segments.size(); ++position) {
        const Texts& words = segments[position];
        // With too many combinations, each wildcard cycles through its options, from a hashed offset in each cycle.
        const size_t pick = areMany ? expansion + hash64(concat(position, " ", expansion / words.size())) / 2 : digits;
        text += words[pick % words.size()];
        digits /= words.size();
    }
    return text;
}

Texts tagsOf(std::string_view caption) {
    return splitNonEmpty(caption, ',');
}

// The variants depend on the text and not on the run's seed, so that runs share their cached captions.
std::string varyTags(const std::string& caption, const CaptionSyntax& syntax, const CaptionSettings& settings,
                     size_t variant) {
    const bool shuffles = settings.shuffle && variant > 0;
    if (!shuffles && settings.tagDropout == 0)
        return caption;
    const Texts sections = split(caption, syntax.keepSeparator);
    const Texts triggers = tagsOf(syntax.trigger.value_or(""));
    Texts tags;
    std::vector<size_t> movable;
    for (size_t section = 0; section < sections.size(); ++section) {
        for (const std::string& tag : tagsOf(sections[section])) {
            const auto isTrigger = [&](const std::string& trigger) {
                return containsPhrase(tag, trigger) || !findPlaceholder(tag).empty();
            };
            if ((sections.size() > 1 ? section == 1 : std::ssize(tags) >= settings.keepTags) &&
                std::ranges::none_of(triggers, isTrigger))
                movable.push_back(tags.size());
            tags.push_back(tag);
        }
    }
    const auto seed = static_cast<int64_t>(hash64(caption));
    for (const size_t place : movable) { // Stratified, so that so few variants still drop each tag at about the rate.
        const double start = RngKey{seed, 0, static_cast<int64_t>(place)}.uniform(Purpose::TagDropout);
        if (std::fmod(start + static_cast<double>(variant) / tagVariants, 1) < settings.tagDropout)
            tags[place].clear();
    }
    for (size_t index = 1; shuffles && index < movable.size(); ++index) {
        const RngKey rng{seed, static_cast<int64_t>(variant), static_cast<int64_t>(movable[index])};
        std::swap(tags[movable[index]], tags[movable[rng.bits(Purpose::TagOrder) % (index + 1)]]);
    }
    std::erase(tags, "");
    return join(tags, ", ");
}

std::string finaliseCaption(std::string caption, const CaptionSyntax& syntax) {
    for (const std::string* separator : {&syntax.keepSeparator, &syntax.secondarySeparator}) {
        Texts parts = split(caption, *separator);
        if (parts.size() == 1)
            continue;
        for (std::string& part : parts)
            part.erase(part.find_last_not_of(", ") + 1).erase(0, part.find_first_not_of(", "));
        std::erase(parts, "");
        caption = join(parts, ", ");
    }
    return syntax.trigger ? withTrigger(caption, *syntax.trigger) : caption;
}

} // namespace burnish
