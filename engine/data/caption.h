#pragma once

#include "recipe/recipe.h"

#include <string_view>

// Caption processing: from a file's text to the text encoder's input.
namespace burnish {

inline constexpr uint64_t maxCaptionBytes = 64UL * 1024;

// Set by the keys of an item of `data`.
struct CaptionSyntax {
    CaptionLines lines = CaptionLines::Auto;
    bool wildcards = true;
    std::string keepSeparator = defaultKeepSeparator;
    std::string secondarySeparator = defaultSecondarySeparator;
    std::optional<std::string> trigger; // An empty one only removes the placeholder.
};

// Each line is one caption, with no wildcards or separators.
inline CaptionSyntax literalSyntax() {
    return {CaptionLines::Alternatives, false, "", ""};
}

// Trims each line, and collapses runs of blank lines into one.
std::string tidyCaption(std::string_view text);

// ai-toolkit's `[trigger]` or `[name]`; empty if the caption has neither.
std::string_view findPlaceholder(std::string_view caption);

// Keeps printable ASCII without spaces, on which all legacy encodings agree.
std::string printableAscii(std::string bytes);

// Splits a text into at least one alternative caption. `Auto` joins paragraphs, JSON, wrapped prose and lists.
std::vector<std::string> splitAlternatives(std::string_view text, CaptionLines lines);

// kohya's wildcards, `{red|crimson}`. With many combinations, only a subset is used, which still covers every option.
size_t countExpansions(const std::string& caption);
std::string expandWildcards(const std::string& caption, size_t expansion);

// Splits at commas.
std::vector<std::string> tagsOf(std::string_view caption);

inline constexpr size_t tagVariants = 8;

// kohya's shuffle_caption and caption_tag_dropout_rate, as one of `tagVariants`. They spare the trigger, and the first
// `keepTags` or those outside the separators.
std::string varyTags(const std::string& caption, const CaptionSyntax& syntax, const CaptionSettings& settings,
                     size_t variant);

// Replaces separators with commas and the placeholder with the trigger, which is prepended if it is still missing.
std::string finaliseCaption(std::string caption, const CaptionSyntax& syntax);

} // namespace burnish
