#include "data/dataset.h"

#include "core/hash.h"
#include "core/text.h"

#include <algorithm>
#include <map>
#include <set>

namespace burnish {
namespace {

std::string describeFeeding(const DatasetPicture& picture) {
    const Treatment& treatment = picture.treatment;
    return concat(treatment.repeats, treatment.flip ? " flipped" : "", treatment.randomCrop ? " moved" : "",
                  treatment.isClass ? " class" : "", picture.maskHash);
}

} // namespace

uint32_t DatasetPicture::id() const {
    return static_cast<uint32_t>(std::strtoul(facts.hash.substr(0, 8).c_str(), nullptr, 16));
}

std::vector<std::string> DatasetPicture::alternatives() const {
    return isFormat1 && text.empty() ? std::vector{treatment.fallback}
                                     : alternativesIn(textOrFallback(), treatment.syntax.lines);
}

size_t DatasetPicture::expansionsOf(const std::string& alternative) const {
    return treatment.syntax.wildcards ? countExpansions(alternative) : 1;
}

std::string DatasetPicture::expand(const std::string& alternative, size_t expansion) const {
    return treatment.syntax.wildcards ? expandWildcards(alternative, expansion) : alternative;
}

std::string DatasetPicture::complete(const std::string& expanded) const {
    std::string prefix = treatment.prefix;
    if (expanded.empty()) // No separator is left hanging.
        prefix.erase(prefix.find_last_not_of(", ") + 1);
    return finishCaption(std::string(trimmed(concat(prefix, expanded, treatment.suffix))), treatment.syntax);
}

std::vector<std::string> DatasetPicture::captions() const {
    std::vector<std::string> all;
    for (const std::string& alternative : alternatives()) {
        const size_t count = expansionsOf(alternative);
        for (size_t expansion = 0; expansion < count; ++expansion)
            all.push_back(complete(expand(alternative, expansion)));
    }
    return all;
}

std::optional<Error> Dataset::refusal() const {
    for (const DatasetPicture& picture : pictures) {
        if (picture.leftOut)
            continue;
        if (picture.text.empty() && !picture.captionFault.empty())
            return badInput(concat(picture.file.name, " would be trained without its caption. ", picture.captionFault),
                            "Or give each image a caption file of its own.");
        if (const std::string_view placeholder = placeholderIn(picture.textOrFallback());
            !picture.isFormat1 && !picture.treatment.syntax.trigger && !placeholder.empty())
            return badInput(concat("The caption of ", picture.file.path, " holds ", placeholder,
                                   ", but there is no trigger to put in its place."),
                            concat("Set the trigger words, as in --set 'data.", picture.source, ".trigger=zxy dog'."));
    }
    // A stray file costs its image, as a damaged image does. More are a dataset in the wrong encoding.
    constexpr int64_t imagesForEachStray = 20;
    const int64_t lost = std::ranges::count(findings.problems, true, &Problem::isOfCaption);
    if (lost * imagesForEachStray <= std::ssize(pictures) + lost)
        return std::nullopt;
    return badInput(concat(counted(lost, "caption"), " cannot be read. ",
                           std::ranges::find(findings.problems, true, &Problem::isOfCaption)->message),
                    "`burnish data` lists them all. To do without an image, name it in `leave_out`.");
}

void Dataset::dropLeftOut() {
    std::erase_if(pictures, [](const DatasetPicture& picture) { return picture.leftOut; });
    if (pictures.empty())
        throw badInput("Every picture is left out.", "Take some out of `leave_out` in the recipe's `data`.");
    if (classCount() == std::ssize(pictures))
        throw badInput("There are only class pictures, so there is nothing new to learn.",
                       "Add the pictures of your subject.");
}

int64_t Dataset::itemsPerEpoch() const {
    int64_t items = 0;
    for (const DatasetPicture& picture : pictures)
        items += picture.timesPerEpoch();
    return items;
}

int64_t Dataset::heldOutCount() const {
    return std::ranges::count(pictures, true, &DatasetPicture::heldOut);
}

int64_t Dataset::classCount() const {
    return std::ranges::count_if(pictures,
                                 [](const DatasetPicture& each) { return !each.leftOut && each.treatment.isClass; });
}

int64_t Dataset::uncaptionedCount() const {
    return std::ranges::count_if(pictures,
                                 [](const DatasetPicture& each) { return !each.leftOut && !each.hasCaption(); });
}

std::string Dataset::fingerprint() const {
    Hasher hasher;
    for (const DatasetPicture& picture : pictures) {
        if (picture.leftOut)
            continue;
        const std::string captions = join(picture.captions(), "\n");
        hasher.add(concat(picture.facts.hash, describeFeeding(picture), " ", captions.size(), " ", captions));
    }
    return hasher.hex();
}

std::string describeEdits(const Dataset& before, const Dataset& after) {
    std::multimap<std::string, const DatasetPicture*> unmatched;
    for (const DatasetPicture& picture : before.pictures)
        unmatched.emplace(picture.facts.hash, &picture);
    std::vector<std::string> added;
    std::vector<std::string> captioned;
    std::vector<std::string> repeated;
    for (const DatasetPicture& picture : after.pictures) {
        const auto old = unmatched.lower_bound(picture.facts.hash);
        if (old == unmatched.end() || old->first != picture.facts.hash) {
            added.push_back(picture.file.path);
            continue;
        }
        if (old->second->captions() != picture.captions())
            captioned.push_back(picture.file.path);
        if (describeFeeding(*old->second) != describeFeeding(picture))
            repeated.push_back(picture.file.path);
        unmatched.erase(old);
    }
    std::set<std::string> gone;
    for (const auto& [hash, picture] : unmatched)
        gone.insert(picture->file.path);
    std::vector<std::string> changed;
    std::erase_if(added, [&](const std::string& path) {
        if (gone.erase(path) == 0)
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
    mention(added, "picture", "added");
    mention({gone.begin(), gone.end()}, "picture", "removed");
    mention(changed, "picture", "changed");
    mention(captioned, "caption", "edited");
    mention(repeated, "picture", "with other repeats, flips, crops or masks");
    return edits.empty() ? "the same pictures in another order" : join(edits, ", ");
}

} // namespace burnish
