#include "data/hold_out.h"

#include "core/text.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace burnish {
namespace {

enum class Past : std::uint8_t { HeldOut, Unseen, Trained };

// The hashes of images that resemble one another, in order.
using Twins = std::vector<std::string_view>;

// A split that a run of format 1 has made kept only exact copies together, and stays as it is.
std::vector<Twins> twinsIn(const Dataset& dataset, bool hasSplit) {
    std::map<std::string_view, const DatasetImage*> subjects;
    for (const DatasetImage& image : dataset.images)
        if (!image.treatment.isClass)
            subjects.emplace(image.facts.hash, &image);
    Twins hashes;
    std::vector<PerceptualHash> looks;
    for (const auto& [hash, image] : subjects) {
        if (!image->isFormat1 || !hasSplit) {
            hashes.push_back(hash);
            looks.push_back(image->facts.look);
        }
    }
    std::vector<Twins> groups;
    for (const std::vector<size_t>& indexes : groupNearDuplicates(looks)) {
        Twins& twins = groups.emplace_back();
        for (const size_t index : indexes)
            twins.push_back(subjects.extract(hashes[index]).key());
    }
    for (const auto& [hash, image] : subjects)
        groups.push_back({hash});
    return groups;
}

// Each group in turn that still fits into the share, or else the smallest.
std::set<std::string_view> takeShare(const std::vector<Twins>& groups, double share) {
    int64_t total = 0;
    for (const Twins& twins : groups)
        total += std::ssize(twins);
    const int64_t wanted = std::clamp<int64_t>(std::lround(share * static_cast<double>(total)), 1, total - 1);
    std::set<std::string_view> taken;
    for (const Twins& twins : groups)
        if (std::ssize(taken) + std::ssize(twins) <= wanted)
            taken.insert(twins.begin(), twins.end());
    const Twins& smallest = *std::ranges::min_element(groups, {}, &Twins::size);
    if (taken.empty() && std::ssize(smallest) > std::max(2 * wanted, total / 4))
        throw badInput(concat("`validate.hold_out` would take ", smallest.size(), " of the ", counted(total, "image"),
                              ", since near-duplicates stay together."),
                       "Add other images, or set it to 0.");
    return taken.empty() ? std::set(smallest.begin(), smallest.end()) : taken;
}

} // namespace

int64_t holdOut(Dataset& dataset, double share, const Dataset& known) {
    if (share == 0)
        return 0;
    std::vector<Twins> groups = twinsIn(dataset, known.heldOutCount() > 0);
    if (groups.size() < 2)
        throw badInput("`validate.hold_out` would leave no image to train on, since near-duplicates stay together.",
                       "Add images, or set it to 0.");

    std::map<std::string_view, Past> pasts;
    for (const DatasetImage& image : known.images)
        pasts[image.facts.hash] = image.heldOut ? Past::HeldOut : Past::Trained;
    const auto wasTrained = [&](std::string_view hash) {
        return pasts.contains(hash) && pasts.at(hash) == Past::Trained;
    };
    std::ranges::sort(groups, {}, [&](const Twins& twins) {
        const bool isKnown = std::ranges::any_of(twins, [&](std::string_view hash) { return pasts.contains(hash); });
        const Past untrained = isKnown ? Past::HeldOut : Past::Unseen;
        return std::pair(std::ranges::any_of(twins, wasTrained) ? Past::Trained : untrained, twins.front());
    });

    const std::set<std::string_view> held = takeShare(groups, share);
    for (DatasetImage& image : dataset.images)
        image.heldOut = !image.treatment.isClass && held.contains(image.facts.hash);
    return std::ranges::count_if(held, wasTrained);
}

} // namespace burnish
