#include "data/dataset_report.h"

#include "core/text.h"
#include "data/caption.h"
#include "data/crop.h"
#include "data/data_order.h"

#include <algorithm>
#include <functional>
#include <set>
#include <unordered_map>

namespace burnish {

bool isTooSmall(Size image, const Buckets& buckets) {
    const Size bucket = buckets.of(image);
    return image.width < bucket.width || image.height < bucket.height;
}

double croppedFraction(Size image, const Buckets& buckets) {
    const Size kept = cropToCover(image, buckets.of(image)).kept;
    return 1 - static_cast<double>(kept.width * kept.height) / static_cast<double>(image.width * image.height);
}

bool isHeavilyCropped(Size image, const Buckets& buckets) {
    return croppedFraction(image, buckets) > 0.2; // The usual buckets cut at most 15 % from a shape in their range.
}

std::vector<std::pair<Size, int64_t>> countByBucket(const Dataset& dataset, const Buckets& buckets) {
    std::map<Size, int64_t> counts;
    std::map<Size, int64_t> resolutions;
    for (const DatasetImage& image : dataset.images) {
        if (image.leftOut)
            continue;
        for (const auto& [resolution, bucket] : buckets.allOf(image.info.size)) {
            ++counts[bucket];
            resolutions.emplace(bucket, resolution);
        }
    }
    std::vector<std::pair<Size, int64_t>> ordered(counts.begin(), counts.end());
    std::ranges::sort(ordered, {}, [&](const auto& each) {
        return std::tuple(resolutions.at(each.first), aspectRatio(each.first), each.first);
    });
    return ordered;
}

std::vector<std::vector<size_t>> nearDuplicates(const Dataset& dataset) {
    std::vector<PerceptualHash> hashes;
    hashes.reserve(dataset.images.size());
    for (const DatasetImage& image : dataset.images)
        hashes.push_back(image.info.perceptualHash);
    return groupNearDuplicates(hashes);
}

std::vector<std::pair<std::string, int64_t>> countTags(const std::vector<std::string>& texts) {
    std::unordered_map<std::string, int64_t> counts;
    for (std::string text : texts) {
        std::ranges::replace(text, '\n', ',');
        const std::vector<std::string> tags = tagsOf(text);
        for (const std::string& tag : std::set(tags.begin(), tags.end()))
            ++counts[tag];
    }
    std::vector<std::pair<std::string, int64_t>> ordered(counts.begin(), counts.end());
    std::ranges::sort(ordered, [](const auto& a, const auto& b) {
        return std::tie(b.second, a.first) < std::tie(a.second, b.first);
    });
    return ordered;
}

std::string describeResolutions(const Recipe& recipe) {
    const std::vector<int64_t>& lower = recipe.lowerResolutions;
    return concat(join(lower, ", "), lower.empty() ? "" : " and ", settled(recipe.resolution), " px");
}

std::string describePlan(const Recipe& recipe, int64_t itemsPerEpoch, int64_t images) {
    if (itemsPerEpoch == 0)
        return "Every image is left out.";
    const int64_t perEpoch = stepsFor(itemsPerEpoch, recipe.batchSize);
    const int64_t steps = plannedSteps(recipe, itemsPerEpoch);
    const double epochs = static_cast<double>(steps) / static_cast<double>(perEpoch);
    std::string length =
        steps % perEpoch == 0 ? counted(steps / perEpoch, "epoch") : formatFixed(epochs, 1) + " epochs";
    if (steps < perEpoch)
        length = "less than an epoch, so some images are never seen";
    const int64_t resolutions = std::ssize(recipe.lowerResolutions) + 1;
    return concat("An epoch is ", counted(itemsPerEpoch, "image"),
                  resolutions > 1 ? concat(" across ", counted(resolutions, "resolution")) : "",
                  itemsPerEpoch > images * resolutions ? " with repeats" : "", ", in ", counted(perEpoch, "step"),
                  " of up to ", std::min(recipe.batchSize, itemsPerEpoch), ". The run takes ", counted(steps, "step"),
                  ": ", length, ".");
}

std::vector<std::string> describeBriefly(const Findings& findings) {
    constexpr int64_t shown = 10;
    std::vector<std::string> lines;
    const auto addSome = [&](const auto& items, const char* noun, const auto& textOf) {
        std::transform(items.begin(), items.begin() + std::min(shown, std::ssize(items)), std::back_inserter(lines),
                       textOf);
        if (std::ssize(items) > shown)
            lines.push_back(concat("`burnish data` lists ", counted(std::ssize(items) - shown, noun), "."));
    };
    addSome(findings.problems, "more problem", std::mem_fn(&Problem::message));
    addSome(findings.notes, "more note", std::identity());
    return lines;
}

std::string describeSkipped(const Findings& findings) {
    std::vector<std::string> parts;
    if (findings.systemFiles > 0)
        parts.push_back(counted(findings.systemFiles, "hidden or system item"));
    if (findings.otherFiles > 0)
        parts.push_back(counted(findings.otherFiles, "other item") + " with no image or caption to use");
    return parts.empty() ? "" : concat("Skipped: ", join(parts, ", and "), ".");
}

} // namespace burnish
