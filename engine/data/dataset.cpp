#include "data/dataset.h"

#include "core/hash.h"
#include "core/text.h"

#include <algorithm>
#include <map>
#include <set>

namespace burnish {
namespace {

// Part of the fingerprint that checkpoints store.
std::string optionsKey(const DatasetImage& image) {
    const ImageSettings& imageSettings = image.imageSettings;
    return concat(imageSettings.repeats, imageSettings.flip ? " flipped" : "", imageSettings.randomCrop ? " moved" : "",
                  imageSettings.isRegularisation ? " class" : "", image.maskHash);
}

// Likewise. Empty without references.
std::string referencesKey(const DatasetImage& image) {
    std::string key;
    for (const DatasetImage& reference : image.references)
        key += " from " + reference.info.hash;
    return key;
}

} // namespace

uint32_t DatasetImage::id() const {
    auto mixed = static_cast<uint32_t>(std::strtoul(info.hash.substr(0, 8).c_str(), nullptr, 16));
    for (const DatasetImage& reference : references)
        mixed = 31 * mixed + reference.id();
    return mixed;
}

std::vector<std::string> DatasetImage::alternatives() const {
    return isFormat1 && text.empty() ? std::vector{imageSettings.fallback}
                                     : splitAlternatives(textOrFallback(), imageSettings.syntax.lines);
}

size_t DatasetImage::expansionsOf(const std::string& alternative) const {
    return imageSettings.syntax.wildcards ? countExpansions(alternative) : 1;
}

std::string DatasetImage::expand(const std::string& alternative, size_t expansion) const {
    return imageSettings.syntax.wildcards ? expandWildcards(alternative, expansion) : alternative;
}

std::string DatasetImage::finalise(const std::string& expanded) const {
    std::string prefix = imageSettings.prefix;
    if (expanded.empty()) // Drop a trailing separator.
        prefix.erase(prefix.find_last_not_of(", ") + 1);
    return finaliseCaption(std::string(trimmed(concat(prefix, expanded, imageSettings.suffix))), imageSettings.syntax);
}

std::vector<std::string> DatasetImage::captions() const {
    std::vector<std::string> all;
    for (const std::string& alternative : alternatives()) {
        const size_t count = expansionsOf(alternative);
        for (size_t expansion = 0; expansion < count; ++expansion)
            all.push_back(finalise(expand(alternative, expansion)));
    }
    return all;
}

std::optional<Error> Dataset::refusal() const {
    for (const DatasetImage& image : images) {
        if (image.leftOut)
            continue;
        if (image.text.empty() && !image.captionError.empty())
            return badInput(concat(image.file.name, " would be trained without its caption. ", image.captionError),
                            "Or give each image a caption file of its own.");
        if (const std::string_view placeholder = findPlaceholder(image.textOrFallback());
            !image.isFormat1 && !image.imageSettings.syntax.trigger && !placeholder.empty())
            return badInput(concat("The caption of ", image.file.path, " holds ", placeholder,
                                   ", but there is no trigger to put in its place."),
                            concat("Set the trigger words, as in --set 'data.", image.source, ".trigger=zxy dog'."));
    }
    // An occasional unreadable caption only drops its image. More than that suggests the wrong encoding throughout.
    constexpr int64_t imagesPerToleratedError = 20;
    const int64_t unreadable = std::ranges::count(findings.problems, true, &Problem::isCaptionError);
    if (unreadable * imagesPerToleratedError <= std::ssize(images) + unreadable)
        return std::nullopt;
    return badInput(concat(counted(unreadable, "caption"), " cannot be read. ",
                           std::ranges::find(findings.problems, true, &Problem::isCaptionError)->message),
                    "`burnish data` lists them all. To do without an image, name it in `leave_out`.");
}

void Dataset::dropLeftOut() {
    std::erase_if(images, [](const DatasetImage& image) { return image.leftOut; });
    if (images.empty())
        throw badInput("Every image is left out.", "Take some out of `leave_out` in the recipe's `data`.");
    if (regularisationCount() == std::ssize(images))
        throw badInput("There are only regularisation images, so there is nothing new to learn.",
                       "Add the images of your subject.");
}

int64_t Dataset::countWithRepeats() const {
    int64_t items = 0;
    for (const DatasetImage& image : images)
        items += image.repeatsPerEpoch();
    return items;
}

int64_t Dataset::heldOutCount() const {
    return std::ranges::count(images, true, &DatasetImage::heldOut);
}

int64_t Dataset::regularisationCount() const {
    return std::ranges::count_if(
        images, [](const DatasetImage& each) { return !each.leftOut && each.imageSettings.isRegularisation; });
}

int64_t Dataset::uncaptionedCount() const {
    return std::ranges::count_if(images, [](const DatasetImage& each) { return !each.leftOut && !each.hasCaption(); });
}

std::string Dataset::fingerprint() const {
    Hasher hasher;
    for (const DatasetImage& image : images) {
        if (image.leftOut)
            continue;
        const std::string captions = join(image.captions(), "\n");
        hasher.add(
            concat(image.info.hash, optionsKey(image), referencesKey(image), " ", captions.size(), " ", captions));
    }
    return hasher.hex();
}

std::string describeEdits(const Dataset& before, const Dataset& after) {
    std::multimap<std::string, const DatasetImage*> unmatched;
    for (const DatasetImage& image : before.images)
        unmatched.emplace(image.info.hash, &image);
    std::vector<std::string> added;
    std::vector<std::string> recaptioned;
    std::vector<std::string> reconfigured;
    std::vector<std::string> withOtherReferences;
    for (const DatasetImage& image : after.images) {
        const auto old = unmatched.lower_bound(image.info.hash);
        if (old == unmatched.end() || old->first != image.info.hash) {
            added.push_back(image.file.path);
            continue;
        }
        if (old->second->captions() != image.captions())
            recaptioned.push_back(image.file.path);
        if (optionsKey(*old->second) != optionsKey(image))
            reconfigured.push_back(image.file.path);
        if (referencesKey(*old->second) != referencesKey(image))
            withOtherReferences.push_back(image.file.path);
        unmatched.erase(old);
    }
    std::set<std::string> removed;
    for (const auto& [hash, image] : unmatched)
        removed.insert(image->file.path);
    std::vector<std::string> changed;
    std::erase_if(added, [&](const std::string& path) {
        if (removed.erase(path) == 0)
            return false;
        changed.push_back(path);
        return true;
    });

    std::vector<std::string> edits;
    const auto mention = [&](const std::vector<std::string>& paths, const char* noun, const char* verb) {
        if (!paths.empty())
            edits.push_back(concat(counted(std::ssize(paths), noun), " ", verb, " (",
                                   fs::path(paths.front()).filename(), paths.size() > 1 ? ", ...)" : ")"));
    };
    mention(added, "image", "added");
    mention({removed.begin(), removed.end()}, "image", "removed");
    mention(changed, "image", "changed");
    mention(recaptioned, "caption", "edited");
    mention(reconfigured, "image", "with other repeats, flips, crops or masks");
    mention(withOtherReferences, "image", "with other references");
    return edits.empty() ? "the same images in another order" : join(edits, ", ");
}

} // namespace burnish
