#include "data/validation_split.h"

#include "core/text.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace burnish {
namespace {

enum class PriorUse : std::uint8_t { HeldOut, Unseen, Trained };

// The sorted content hashes of near-duplicate images.
using DuplicateGroup = std::vector<std::string_view>;

// Format 1 grouped only exact copies, and a split that it made is kept.
std::vector<DuplicateGroup> groupDuplicates(const Dataset& dataset, bool hasSplit) {
    std::map<std::string_view, const DatasetImage*> subjects;
    for (const DatasetImage& image : dataset.images)
        if (!image.imageSettings.isRegularisation)
            subjects.emplace(image.info.hash, &image);
    DuplicateGroup hashes;
    std::vector<PerceptualHash> perceptualHashes;
    for (const auto& [hash, image] : subjects) {
        if (!image->isFormat1 || !hasSplit) {
            hashes.push_back(hash);
            perceptualHashes.push_back(image->info.perceptualHash);
        }
    }
    std::vector<DuplicateGroup> groups;
    for (const std::vector<size_t>& indexes : groupNearDuplicates(perceptualHashes)) {
        DuplicateGroup& group = groups.emplace_back();
        for (const size_t index : indexes)
            group.push_back(subjects.extract(hashes[index]).key());
    }
    for (const auto& [hash, image] : subjects)
        groups.push_back({hash});
    return groups;
}

// Greedily takes each group that still fits, or else the smallest.
std::set<std::string_view> chooseValidationSet(const std::vector<DuplicateGroup>& groups, double fraction) {
    int64_t total = 0;
    for (const DuplicateGroup& group : groups)
        total += std::ssize(group);
    const int64_t wanted = std::clamp<int64_t>(std::lround(fraction * static_cast<double>(total)), 1, total - 1);
    std::set<std::string_view> chosen;
    for (const DuplicateGroup& group : groups)
        if (std::ssize(chosen) + std::ssize(group) <= wanted)
            chosen.insert(group.begin(), group.end());
    const DuplicateGroup& smallest = *std::ranges::min_element(groups, {}, &DuplicateGroup::size);
    if (chosen.empty() && std::ssize(smallest) > std::max(2 * wanted, total / 4))
        throw badInput(concat("`validate.hold_out` would take ", smallest.size(), " of the ", counted(total, "image"),
                              ", since near-duplicates stay together."),
                       "Add other images, or set it to 0.");
    return chosen.empty() ? std::set(smallest.begin(), smallest.end()) : chosen;
}

} // namespace

int64_t holdOut(Dataset& dataset, double fraction, const Dataset& known) {
    if (fraction == 0)
        return 0;
    std::vector<DuplicateGroup> groups = groupDuplicates(dataset, known.heldOutCount() > 0);
    if (groups.size() < 2)
        throw badInput("`validate.hold_out` would leave no image to train on, since near-duplicates stay together.",
                       "Add images, or set it to 0.");

    std::map<std::string_view, PriorUse> priorUses;
    for (const DatasetImage& image : known.images)
        priorUses[image.info.hash] = image.heldOut ? PriorUse::HeldOut : PriorUse::Trained;
    const auto wasTrained = [&](std::string_view hash) {
        return priorUses.contains(hash) && priorUses.at(hash) == PriorUse::Trained;
    };
    std::ranges::sort(groups, {}, [&](const DuplicateGroup& group) {
        const bool isKnown =
            std::ranges::any_of(group, [&](std::string_view hash) { return priorUses.contains(hash); });
        const PriorUse untrained = isKnown ? PriorUse::HeldOut : PriorUse::Unseen;
        return std::pair(std::ranges::any_of(group, wasTrained) ? PriorUse::Trained : untrained, group.front());
    });

    const std::set<std::string_view> validation = chooseValidationSet(groups, fraction);
    for (DatasetImage& image : dataset.images)
        image.heldOut = !image.imageSettings.isRegularisation && validation.contains(image.info.hash);
    return std::ranges::count_if(validation, wasTrained);
}

} // namespace burnish
