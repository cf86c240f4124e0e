#pragma once

#include "core/image.h"
#include "recipe/recipe.h"

namespace burnish {

// Fills in each `auto`, for a model whose images' sides must be multiples of `sideMultiple`.
void settleBuckets(BucketSettings& settings, int64_t resolution, int64_t sideMultiple);

// The sizes that images are trained at: kohya's, for the same settings.
class Buckets {
public:
    Buckets() = default; // Of no use until another is assigned to it.
    // Of a settled recipe.
    explicit Buckets(const Recipe& recipe);

    const std::vector<Size>& sizes() const { return m_sizes; }
    // The one whose ratio of width to height is nearest.
    Size of(Size image) const;

private:
    std::vector<Size> m_sizes;
};

} // namespace burnish
