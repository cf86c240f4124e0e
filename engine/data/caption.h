#pragma once

#include "recipe/recipe.h"

#include <string_view>

// From what a caption's author wrote to what the text encoder gets.
namespace burnish {

inline constexpr uint64_t maxCaptionBytes = 64UL * 1024;

// As the keys of an item of `data` give it.
struct CaptionSyntax {
    CaptionLines lines = CaptionLines::Auto;
    bool wildcards = true;
    std::string keepSeparator = usualKeepSeparator;
    std::string secondarySeparator = usualSecondarySeparator;
    std::optional<std::string> trigger; // An empty one only removes the placeholder.
};

// Each line is a caption, just as it stands.
inline CaptionSyntax literalSyntax() {
    return {CaptionLines::Alternatives, false, "", ""};
}

// Its lines trimmed, with one blank line at most between two others.
std::string tidyCaption(std::string_view text);

// One of ai-toolkit's that stand for the trigger; empty if it holds none.
std::string_view placeholderIn(std::string_view caption);

// What any legacy encoding agrees on: ASCII, less spaces and controls.
std::string visibleAsciiOf(std::string bytes);

// The captions in a text, of which there is at least one. `Auto` joins paragraphs, JSON, wrapped prose and lists.
std::vector<std::string> alternativesIn(std::string_view text, CaptionLines lines);

// kohya's `{red|crimson}`. Where the combinations are many, only some are counted, in which every word comes up.
size_t countExpansions(const std::string& caption);
std::string expandWildcards(const std::string& caption, size_t expansion);

// What stands between a caption's commas.
std::vector<std::string> tagsOf(std::string_view caption);

// The first `kept` tags stay in place, or those outside the keep separators, and so does the trigger.
std::string shuffleTags(const std::string& caption, const CaptionSyntax& syntax, size_t kept, size_t order);

// With commas for its separators, and with the trigger: for its placeholder, or else in front unless it is there.
std::string finishCaption(std::string caption, const CaptionSyntax& syntax);

} // namespace burnish
