#include "data/caption.h"

#include "core/hash.h"
#include "core/rng_key.h"
#include "core/text.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace burnish {
namespace {

constexpr std::array<std::string_view, 2> triggerPlaceholders{"[trigger]", "[name]"};

using Texts = std::vector<std::string>;

constexpr size_t mostExpansions = 64;

Texts filledParts(std::string_view text, char separator) {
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
    const Texts words = filledParts(asciiLower(line), ' ');
    return line.find(',') == std::string::npos && !line.ends_with('.') && words.size() <= 3 && words.front() != "a" &&
           words.front() != "an" && words.front() != "the";
}

bool isOneCaption(std::string_view text, const Texts& lines) {
    const auto leadsOn = [](const std::string& line) { return endsWithAnyOf(line, ",:"); };
    const auto isBullet = [](const std::string& line) {
        return line.starts_with("- ") || line.starts_with("* ") || line.starts_with("1. ");
    };
    // Alternatives may each end in a comma too, but then they mostly begin alike.
    const bool endInCommas = std::ranges::all_of(lines, leadsOn) && split(lines[0], ',')[0] != split(lines[1], ',')[0];
    const auto isWrapped = [](const std::string& line, const std::string& next) {
        return !endsWithAnyOf(line, ".!?") && next.front() >= 'a' && next.front() <= 'z';
    };
    // Each of several alternatives brings in the subject anew, and none is a bare tag beside a list.
    const auto goesOn = [opening = split(lines[0], ' ')[0]](const std::string& line) {
        const std::string word = split(line, ' ')[0];
        return line.ends_with('.') && (word == "The" || (word != opening && word != "A" && word != "An"));
    };
    const bool isParagraph = lines.front().ends_with('.') && std::any_of(lines.begin() + 1, lines.end(), goesOn);
    const bool hasHeading = isOneTag(lines[0]) && lines[1].find(',') != std::string::npos;
    const bool isProse = lines.front().front() >= 'A' && lines.front().front() <= 'Z' && lines.back().ends_with('.');
    return text.find("\n\n") != std::string_view::npos || isJsonText(text) || std::ranges::any_of(lines, isBullet) ||
           endInCommas || isParagraph || hasHeading ||
           (!leadsOn(lines.back()) && std::ranges::any_of(lines, leadsOn)) ||
           (isProse && std::ranges::adjacent_find(lines, isWrapped) != lines.end()) ||
           (lines.size() > 2 && std::ranges::all_of(lines, isOneTag));
}

// Tags get commas between their lines.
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

// The words that each stretch of a caption may be. Braces are text unless some hold a bar, and {{ is then one brace.
std::vector<Texts> parseWildcards(const std::string& caption) {
    if (!hasBarInBraces(caption) || isJsonText(caption))
        return {{caption}};
    std::vector<Texts> stretches{{""}};
    const size_t lastEnd = caption.rfind('}');
    for (size_t place = 0; place < caption.size(); ++place) {
        const char letter = caption[place];
        if ((letter == '{' || letter == '}') && caption[place + 1] == letter) {
            stretches.back().front() += caption[++place];
        } else if (letter == '{' && place < lastEnd) {
            const size_t end = caption.find('}', place);
            stretches.insert(stretches.end(), {split(caption.substr(place + 1, end - place - 1), "|"), {""}});
            place = end;
        } else {
            stretches.back().front() += letter;
        }
    }
    return stretches;
}

// Stops counting once they are too many.
size_t countCombinations(const std::vector<Texts>& stretches) {
    size_t count = 1;
    for (const Texts& words : stretches)
        count = std::min(count * words.size(), mostExpansions + 1);
    return count;
}

bool isWordLetter(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_';
}

// "zxy dog" is in "Zxy dog, asleep", but not in "zxy dogma".
bool holdsWords(const std::string& caption, const std::string& words) {
    const std::string text = concat(" ", asciiLower(caption), " ");
    const std::string wanted = asciiLower(words);
    for (size_t place = text.find(wanted, 1); place != std::string::npos; place = text.find(wanted, place + 1))
        if (!(isWordLetter(text[place - 1]) && isWordLetter(wanted.front())) &&
            !(isWordLetter(text[place + wanted.size()]) && isWordLetter(wanted.back())))
            return true;
    return false;
}

std::string withTrigger(std::string caption, const std::string& trigger) {
    for (const std::string_view placeholder : triggerPlaceholders)
        caption = join(split(caption, placeholder), trigger);
    Texts tags = tagsOf(trigger);
    std::erase_if(tags, [&](const std::string& tag) { return holdsWords(caption, tag); });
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

std::string_view placeholderIn(std::string_view caption) {
    const auto* const found = std::ranges::find_if(
        triggerPlaceholders, [&](std::string_view each) { return caption.find(each) != std::string_view::npos; });
    return found != triggerPlaceholders.end() ? *found : "";
}

std::string visibleAsciiOf(std::string bytes) {
    std::erase_if(bytes, [](char letter) { return letter <= ' ' || letter > '~'; });
    return bytes;
}

Texts alternativesIn(std::string_view text, CaptionLines lines) {
    if (lines == CaptionLines::Auto && text.starts_with("```") && text.ends_with("\n```")) { // A chat model's fence.
        text = trimmed(text.substr(text.find('\n'), text.rfind('\n') - text.find('\n')));
        lines = CaptionLines::Joined;
    }
    Texts parts = filledParts(text, '\n');
    if (parts.size() > 1 &&
        (lines == CaptionLines::Joined || (lines == CaptionLines::Auto && isOneCaption(text, parts))))
        return {joinLines(text, parts)};
    parts.resize(std::max<size_t>(parts.size(), 1));
    return parts;
}

size_t countExpansions(const std::string& caption) {
    const std::vector<Texts> stretches = parseWildcards(caption);
    return std::max(std::min(countCombinations(stretches), mostExpansions),
                    std::ranges::max_element(stretches, {}, &Texts::size)->size());
}

std::string expandWildcards(const std::string& caption, size_t expansion) {
    const std::vector<Texts> stretches = parseWildcards(caption);
    const bool areMany = countCombinations(stretches) > mostExpansions;
    std::string text;
    size_t digits = expansion;
    for (size_t place = 0; place < stretches.size(); ++place) {
        const Texts& words = stretches[place];
        // Each wildcard then goes round its words, and starts each round somewhere else.
        const size_t pick = areMany ? expansion + hash64(concat(place, " ", expansion / words.size())) / 2 : digits;
        text += words[pick % words.size()];
        digits /= words.size();
    }
    return text;
}

Texts tagsOf(std::string_view caption) {
    return filledParts(caption, ',');
}

// The order depends on the text and not on the run's seed, so that runs share their cached captions.
std::string shuffleTags(const std::string& caption, const CaptionSyntax& syntax, size_t kept, size_t order) {
    const Texts sections = split(caption, syntax.keepSeparator);
    const Texts triggers = tagsOf(syntax.trigger.value_or(""));
    Texts tags;
    std::vector<size_t> movable;
    for (size_t section = 0; section < sections.size(); ++section) {
        for (const std::string& tag : tagsOf(sections[section])) {
            const auto isHeld = [&](const std::string& trigger) {
                return holdsWords(tag, trigger) || !placeholderIn(tag).empty();
            };
            if ((sections.size() > 1 ? section == 1 : tags.size() >= kept) && std::ranges::none_of(triggers, isHeld))
                movable.push_back(tags.size());
            tags.push_back(tag);
        }
    }
    const auto seed = static_cast<int64_t>(hash64(caption));
    for (size_t index = 1; index < movable.size(); ++index) {
        const RngKey draw{seed, static_cast<int64_t>(order), static_cast<int64_t>(movable[index])};
        std::swap(tags[movable[index]], tags[movable[draw.bits(Purpose::TagOrder) % (index + 1)]]);
    }
    return join(tags, ", ");
}

std::string finishCaption(std::string caption, const CaptionSyntax& syntax) {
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
