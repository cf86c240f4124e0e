#include "data/caption_targets.h"

#include "core/text.h"
#include "data/trigger.h"

#include <QRegularExpression>
#include <numeric>
#include <set>

namespace burnish {
namespace {

// As the name of kohya's folder `10_sks dog` gives. A caption file takes its place, and so must repeat it.
bool hasClassTokens(const DatasetImage& image) {
    return !image.imageSettings.isRegularisation && isShortAsTrigger(image.imageSettings.fallback);
}

bool hasOwnCaption(const DatasetImage& image) {
    return !image.text.empty() || !image.captionError.empty() || (image.hasCaption() && !hasClassTokens(image));
}

// A tag that starts all of several captions, other than those that booru tags usually start with.
std::string triggerInCaptions(const Dataset& dataset) {
    static const QRegularExpression usualTag(
        R"(^(\d\+?(girl|boy|other)s?|solo|no[ _]humans|masterpiece|score_\w+|an? .*)$)",
        QRegularExpression::CaseInsensitiveOption);
    std::vector<std::string> captions;
    for (const DatasetImage& image : dataset.images)
        if (!image.text.empty() && !image.leftOut && !image.imageSettings.isRegularisation)
            captions.push_back(image.alternatives().front());
    const std::string tag = commonLeadingTag(captions);
    const auto saysMore = [&](const std::string& caption) { return caption != tag; };
    return std::ranges::count_if(captions, saysMore) > 1 && findPlaceholder(tag).empty() &&
                   !QString::fromStdString(tag).contains(usualTag)
               ? tag
               : "";
}

} // namespace

CaptionTargets findCaptionTargets(const Dataset& dataset, bool overwrite, const std::vector<size_t>& chosen) {
    std::vector<size_t> indices = chosen;
    if (chosen.empty()) {
        indices.resize(dataset.images.size());
        std::iota(indices.begin(), indices.end(), 0);
    }
    const auto triggerFor = [](const DatasetImage& image) {
        const ImageSettings& settings = image.imageSettings;
        if (std::string given = settings.syntax.trigger.value_or(""); !given.empty() || settings.isRegularisation)
            return given;
        return hasClassTokens(image) ? settings.fallback : "";
    };

    CaptionTargets found;
    std::set<std::string_view> files;
    for (const size_t index : indices) {
        const DatasetImage& image = dataset.images.at(index);
        if (image.leftOut || (image.imageSettings.isRegularisation && image.hasCaption()))
            continue;
        if (!overwrite && hasOwnCaption(image))
            ++found.captioned;
        else if (!image.references.empty())
            ++found.withReferences;
        else if (image.captionFile.empty())
            ++found.inArchives;
        else if (files.insert(image.captionFile).second)
            found.targets.push_back({image.file, image.captionFile, image.text, triggerFor(image), image.source,
                                     image.imageSettings.isRegularisation});
    }
    if (std::ranges::any_of(found.targets, &CaptionTarget::lacksTrigger))
        found.likelyTrigger = triggerInCaptions(dataset);
    return found;
}

std::vector<CaptionTarget> withDefaultTrigger(std::vector<CaptionTarget> targets, const std::string& words) {
    for (CaptionTarget& target : targets)
        if (target.lacksTrigger())
            target.trigger = words;
    return targets;
}

std::string describePassedOver(const CaptionTargets& found) {
    std::vector<std::string> sentences;
    if (found.captioned > 0)
        sentences.push_back(
            concat(counted(found.captioned, "existing caption"), found.captioned == 1 ? " is" : " are", " kept."));
    if (found.inArchives > 0)
        sentences.push_back(concat("Unpack the archive to caption its ", counted(found.inArchives, "image"), "."));
    if (found.withReferences > 0)
        sentences.push_back(concat("Write the instruction for ", counted(found.withReferences, "edit"),
                                   " yourself: a description would not do."));
    return join(sentences, " ");
}

} // namespace burnish
