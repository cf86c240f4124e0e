#pragma once

#include "data/buckets.h"
#include "data/dataset.h"

namespace burnish {

// An image at one of the sizes that it is trained at.
struct SizedImage {
    size_t image = 0; // An index into the dataset.
    int64_t resolution = 0;
    Size bucket;

    auto operator<=>(const SizedImage&) const = default;
};

// What an epoch holds: every training image at each of its sizes, as often as its repeats say. Where datasets have a
// `share`, it is the shortest that holds all of that and gives each its share.
class Epoch {
public:
    // The recipe has no `auto` left. Throws if the shares cannot be met.
    Epoch(const Dataset& dataset, const Recipe& recipe);

    int64_t size() const { return m_size; }
    const std::vector<SizedImage>& images() const { return m_images; }
    // How often each of images() comes up, on average. Only a `share` makes that a fraction.
    const std::vector<double>& repeats() const { return m_repeats; }
    // The share of the steps that each item of `data` gets.
    const std::vector<double>& shares() const { return m_shares; }

    // size() indexes into images(), in order. `offset`, in [0, 1), decides which fractional repeats are rounded up.
    std::vector<size_t> items(double offset) const;

private:
    std::vector<SizedImage> m_images;
    std::vector<double> m_repeats;
    std::vector<double> m_shares;
    int64_t m_size = 0;
};

} // namespace burnish
