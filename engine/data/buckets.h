#pragma once

#include "core/image.h"
#include "recipe/recipe.h"

namespace burnish {

// Resolves each `auto`, for a model whose image sides must be multiples of `sideMultiple`.
void settleBuckets(BucketSettings& settings, int64_t resolution, int64_t sideMultiple);

// Aspect-ratio buckets: the same sizes as kohya's, for the same settings.
class Buckets {
public:
    Buckets() = default; // Unusable until assigned to.
    // The recipe has no `auto` left.
    explicit Buckets(const Recipe& recipe);

    const std::vector<Size>& sizes() const { return m_sizes; }
    // The bucket with the nearest aspect ratio.
    Size of(Size image) const;

private:
    std::vector<Size> m_sizes;
};

inline double aspectRatio(Size size) {
    return static_cast<double>(size.width) / static_cast<double>(size.height);
}

} // namespace burnish
