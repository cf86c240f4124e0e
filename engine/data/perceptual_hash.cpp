#include "data/perceptual_hash.h"

#include <algorithm>
#include <bit>
#include <opencv2/imgproc.hpp>

namespace burnish {
namespace {

// Multi-index hashing: patterns within a Hamming distance of 7 differ by at most one bit in some quarter, so an index
// by quarter finds them without comparing every pair.
constexpr int maxHammingDistance = 7;
constexpr unsigned quarterBits = 16;
constexpr int maxMeanColourDifference = 8;

bool areSimilar(const PerceptualHash& a, const PerceptualHash& b) {
    if (std::popcount(a.pattern ^ b.pattern) > maxHammingDistance)
        return false;
    return cv::norm(a.colours, b.colours, cv::NORM_L1) <=
           maxMeanColourDifference * static_cast<double>(a.colours.size());
}

size_t slotOf(uint64_t pattern, unsigned quarter) {
    return (quarter << quarterBits) + static_cast<uint16_t>(pattern >> (quarter * quarterBits));
}

// Union-find, with a group's first member as its root.
size_t findRoot(std::vector<size_t>& parents, size_t index) {
    for (; parents[index] != index; index = parents[index])
        parents[index] = parents[parents[index]];
    return index;
}

// Returns whether an earlier hash is identical, so that this one need not be indexed.
bool uniteWithSimilar(const std::vector<PerceptualHash>& hashes, size_t index, const std::vector<size_t>& earlier,
                      std::vector<size_t>& parents) {
    for (const size_t other : earlier) {
        if (!areSimilar(hashes[index], hashes[other]))
            continue;
        const auto [first, second] = std::minmax({findRoot(parents, index), findRoot(parents, other)});
        parents[second] = first;
        if (hashes[index] == hashes[other])
            return true;
    }
    return false;
}

} // namespace

PerceptualHash computePerceptualHash(const Image& thumbnail) {
    const cv::Mat pixels = cv::Mat(thumbnail.rgb).reshape(3, static_cast<int>(perceptualHashSize.height));
    PerceptualHash hash;
    cv::resize(pixels, cv::Mat(4, 4, CV_8UC3, hash.colours.data()), {4, 4}, 0, 0, cv::INTER_AREA);

    cv::Mat coefficients;
    cv::cvtColor(pixels, coefficients, cv::COLOR_RGB2GRAY);
    coefficients.convertTo(coefficients, CV_32F);
    cv::dct(coefficients, coefficients);
    constexpr float noise = 8; // A coefficient near zero must not get its sign from rounding.
    for (int index = 1; index < 64; ++index)
        if (coefficients.at<float>(index / 8, index % 8) > noise)
            hash.pattern |= 1UL << static_cast<unsigned>(index);
    return hash;
}

std::vector<std::vector<size_t>> groupNearDuplicates(const std::vector<PerceptualHash>& hashes) {
    std::vector<std::vector<size_t>> slots(4U << quarterBits);
    std::vector<size_t> parents(hashes.size());
    for (size_t index = 0; index < hashes.size(); ++index) {
        parents[index] = index;
        bool isCopy = false;
        for (unsigned quarter = 0; quarter < 4; ++quarter)
            for (unsigned bit = 0; bit <= quarterBits && !isCopy; ++bit) // The last pass flips no bit.
                isCopy = uniteWithSimilar(
                    hashes, index, slots[slotOf(hashes[index].pattern, quarter) ^ static_cast<uint16_t>(1U << bit)],
                    parents);
        for (unsigned quarter = 0; quarter < 4 && !isCopy; ++quarter)
            slots[slotOf(hashes[index].pattern, quarter)].push_back(index);
    }
    std::vector<std::vector<size_t>> groups(hashes.size());
    for (size_t index = 0; index < hashes.size(); ++index)
        groups[findRoot(parents, index)].push_back(index);
    std::erase_if(groups, [](const std::vector<size_t>& group) { return group.size() < 2; });
    return groups;
}

} // namespace burnish
