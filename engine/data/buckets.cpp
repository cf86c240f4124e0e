#include "data/buckets.h"

#include "core/error.h"
#include "core/text.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <set>

namespace burnish {
namespace {

std::vector<Size> bucketSizesAt(int64_t side, const BucketSettings& settings) {
    const int64_t step = settled(settings.step);
    const int64_t minSide = (settled(settings.minSide) + step - 1) / step * step;
    const int64_t maxSide = settled(settings.maxSide) / step * step;
    std::set<Size> sizes{{side, side}};
    for (int64_t width = minSide; settings.enabled && width <= maxSide; width += step)
        if (const int64_t height = std::min(maxSide, side * side / width / step * step);
            height >= minSide && height != width)
            sizes.insert({{width, height}, {height, width}});
    return {sizes.begin(), sizes.end()};
}

} // namespace

std::vector<int64_t> resolutionsOf(const Recipe& recipe) {
    std::vector<int64_t> all = recipe.lowerResolutions;
    all.push_back(settled(recipe.resolution));
    return all;
}

void settleBuckets(Recipe& recipe, int64_t sideMultiple) {
    BucketSettings& settings = recipe.buckets;
    const int64_t lowest = resolutionsOf(recipe).front();
    const int64_t largest = settled(recipe.resolution);
    const auto eighth = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(lowest / 8)));
    const int64_t step = settings.step.value_or(std::lcm(std::clamp<int64_t>(eighth, 8, 64), sideMultiple));
    if (step % sideMultiple != 0)
        throw badInput(concat("`buckets.step` is ", step, ", but this model needs a multiple of ", sideMultiple, "."),
                       "Change it, or make it `auto`.")
            .about({"buckets.step"});
    settings.step = step;
    settings.minSide = settings.minSide.value_or(lowest / 2);
    settings.maxSide = settings.maxSide.value_or(2 * largest);
    if (settings.enabled && (settings.minSide > lowest || settings.maxSide < largest))
        throw badInput(concat("`resolution` is ", settings.minSide > lowest ? lowest : largest,
                              ", which is not between `buckets.min_side` and `buckets.max_side`."),
                       "Change them, or make them `auto`.")
            .about({"resolution", "buckets.min_side", "buckets.max_side"});
}

Buckets::Buckets(const Recipe& recipe) : m_settings(recipe.buckets) {
    for (const int64_t resolution : resolutionsOf(recipe))
        m_sizes[resolution] = bucketSizesAt(resolution, m_settings);
}

Size Buckets::of(Size image, int64_t resolution) const {
    const Size nearest = *std::ranges::min_element(
        sizesAt(resolution), {}, [&](Size bucket) { return std::abs(aspectRatio(bucket) - aspectRatio(image)); });
    if (m_settings.upscale)
        return nearest;
    const auto fitted = [step = settled(m_settings.step)](int64_t side, int64_t available) {
        return available >= side ? side : std::min(side, std::max(step, available / step * step));
    };
    const Size bucket{fitted(nearest.width, image.width), fitted(nearest.height, image.height)};
    const int64_t shorter = std::min(bucket.width, bucket.height);
    return m_settings.enabled ? bucket : Size{shorter, shorter};
}

std::vector<Buckets::Assignment> Buckets::allOf(Size image) const {
    std::vector<Assignment> all;
    for (const auto& [resolution, sizes] : m_sizes)
        if (const Size bucket = of(image, resolution); std::ranges::count(all, bucket, &Assignment::bucket) == 0)
            all.push_back({resolution, bucket});
    return all;
}

} // namespace burnish
