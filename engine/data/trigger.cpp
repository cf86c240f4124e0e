#include "data/trigger.h"

#include "core/text.h"

#include <set>

namespace burnish {

Trigger triggerOf(const std::vector<DataSource>& sources, const Dataset& dataset) {
    constexpr size_t maxWords = 4;
    constexpr int maxCaptions = 200;
    for (const DataSource& source : sources)
        if (!source.prior && !source.trigger.empty())
            return {source.trigger};
    std::set<std::string> leadingTags;
    for (int seen = 0; const DatasetImage& image : dataset.images) {
        if (image.imageSettings.isRegularisation || image.leftOut)
            continue;
        const std::string caption = image.caption();
        leadingTags.emplace(trimmed(std::string_view(caption).substr(0, caption.find(','))));
        if (++seen == maxCaptions)
            break;
    }
    if (leadingTags.size() != 1 || leadingTags.begin()->empty() || split(*leadingTags.begin(), ' ').size() > maxWords)
        return {};
    return {*leadingTags.begin(), true};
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
