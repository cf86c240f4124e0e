#include "data/trigger.h"

#include "core/text.h"

#include <set>

namespace burnish {

bool isShortAsTrigger(const std::string& words) {
    constexpr size_t maxWords = 4;
    return !words.empty() && split(words, ' ').size() <= maxWords;
}

std::string commonLeadingTag(const std::vector<std::string>& captions) {
    std::set<std::string> tags;
    for (const std::string_view caption : captions)
        tags.emplace(trimmed(caption.substr(0, caption.find(','))));
    return tags.size() == 1 && isShortAsTrigger(*tags.begin()) ? *tags.begin() : "";
}

Trigger triggerOf(const std::vector<DataSource>& sources, const Dataset& dataset) {
    constexpr size_t maxCaptions = 200;
    for (const DataSource& source : sources)
        if (!source.prior && !source.trigger.empty())
            return {source.trigger};
    std::vector<std::string> captions;
    for (const DatasetImage& image : dataset.images) {
        if (!image.imageSettings.isRegularisation && !image.leftOut)
            captions.push_back(image.caption());
        if (captions.size() == maxCaptions)
            break;
    }
    const std::string tag = commonLeadingTag(captions);
    return {tag, !tag.empty()};
}

std::vector<std::string> fillScenes(const std::vector<std::string>& scenes, const Trigger& trigger) {
    CaptionSyntax syntax = literalSyntax();
    syntax.trigger = trigger.words;
    std::vector<std::string> filled;
    for (const std::string& scene : scenes)
        if (!trigger.words.empty() || findPlaceholder(scene).empty())
            filled.push_back(finaliseCaption(scene, syntax));
    return filled;
}

} // namespace burnish
