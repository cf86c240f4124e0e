#include "data/buckets.h"

#include "core/error.h"
#include "core/text.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <set>

namespace burnish {

void settleBuckets(BucketSettings& settings, int64_t resolution, int64_t sideMultiple) {
    const auto eighth = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(resolution / 8)));
    const int64_t step = settings.step.value_or(std::lcm(std::clamp<int64_t>(eighth, 8, 64), sideMultiple));
    if (step % sideMultiple != 0)
        throw badInput(concat("`buckets.step` is ", step, ", but this model needs a multiple of ", sideMultiple, "."),
                       "Change it, or make it `auto`.")
            .about({"buckets.step"});
    settings = {settings.enabled, step, settings.minSide.value_or(resolution / 2),
                settings.maxSide.value_or(2 * resolution)};
    if (settings.enabled && (settings.minSide > resolution || settings.maxSide < resolution))
        throw badInput(
            concat("`resolution` is ", resolution, ", which is not between `buckets.min_side` and `buckets.max_side`."),
            "Change them, or make them `auto`.")
            .about({"resolution", "buckets.min_side", "buckets.max_side"});
}

Buckets::Buckets(const Recipe& recipe) {
    const int64_t side = settled(recipe.resolution);
    const int64_t step = settled(recipe.buckets.step);
    const int64_t minSide = (settled(recipe.buckets.minSide) + step - 1) / step * step;
    const int64_t maxSide = settled(recipe.buckets.maxSide) / step * step;
    std::set<Size> sizes{{side, side}};
    for (int64_t width = minSide; recipe.buckets.enabled && width <= maxSide; width += step)
        if (const int64_t height = std::min(maxSide, side * side / width / step * step);
            height >= minSide && height != width)
            sizes.insert({{width, height}, {height, width}});
    m_sizes.assign(sizes.begin(), sizes.end());
}

Size Buckets::of(Size image) const {
    return *std::ranges::min_element(m_sizes, {},
                                     [&](Size bucket) { return std::abs(aspectRatio(bucket) - aspectRatio(image)); });
}

} // namespace burnish
