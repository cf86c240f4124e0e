#pragma once

#include "core/image.h"
#include "recipe/recipe.h"
#include <cmath>

namespace burnish {

// In ascending order. The recipe's `resolution` must be settled.
std::vector<int64_t> resolutionsOf(const Recipe& recipe);

// Resolves each `auto`, for a model whose image sides must be multiples of `sideMultiple`.
void settleBuckets(Recipe& recipe, int64_t sideMultiple);

// Aspect-ratio buckets at each of a run's resolutions: the same sizes as kohya's, for the same settings.
class Buckets {
public:
    // A size that an image is trained at.
    struct Assignment {
        int64_t resolution = 0;
        Size bucket;
    };

    Buckets() = default; // Unusable until assigned to.
    // The recipe has no `auto` left.
    explicit Buckets(const Recipe& recipe);

    int64_t step() const { return settled(m_settings.step); }
    const std::vector<Size>& sizesAt(int64_t resolution) const { return m_sizes.at(resolution); }
    // The bucket with the nearest aspect ratio. Without upscaling, it is cut down to fit a small image.
    Size of(Size image, int64_t resolution) const;
    // At the largest resolution.
    Size of(Size image) const { return of(image, m_sizes.rbegin()->first); }
    // One for each resolution, from the lowest, but no bucket twice.
    std::vector<Assignment> allOf(Size image) const;

private:
    std::map<int64_t, std::vector<Size>> m_sizes; // By resolution.
    BucketSettings m_settings;
};

inline double aspectRatio(Size size) {
    return static_cast<double>(size.width) / static_cast<double>(size.height);
}

// Within 2 %, which rounding to a model's sizes may have changed.
inline bool haveSameAspectRatio(Size one, Size other) {
    return std::abs(std::log(aspectRatio(one) / aspectRatio(other))) <= 0.02;
}

} // namespace burnish
