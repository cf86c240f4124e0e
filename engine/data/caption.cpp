#include "data/caption.h"

#include "core/text.h"

namespace burnish {
namespace {

std::vector<std::string> filledParts(std::string_view text, char separator) {
    std::vector<std::string> parts;
    for (const std::string& part : split(text, separator))
        if (!trimmed(part).empty())
            parts.emplace_back(trimmed(part));
    return parts;
}

} // namespace

std::string tidyCaption(std::string_view text) {
    return join(filledParts(text, '\n'), "\n");
}

std::vector<std::string> tagsOf(std::string_view caption) {
    return filledParts(caption, ',');
}

} // namespace burnish
