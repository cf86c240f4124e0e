#include "data/perceptual_hash.h"

#include <algorithm>
#include <bit>
#include <opencv2/imgproc.hpp>

namespace burnish {
namespace {

// Patterns that differ in at most seven bits differ in at most one bit of some quarter, so an index by quarter finds
// them without comparing every pair.
constexpr int differingBitsAtMost = 7;
constexpr unsigned quarterBits = 16;
constexpr int meanColourGapAtMost = 8;

bool resemble(const PerceptualHash& a, const PerceptualHash& b) {
    if (std::popcount(a.pattern ^ b.pattern) > differingBitsAtMost)
        return false;
    return cv::norm(a.colours, b.colours, cv::NORM_L1) <= meanColourGapAtMost * static_cast<double>(a.colours.size());
}

size_t slotOf(uint64_t pattern, unsigned quarter) {
    return (quarter << quarterBits) + static_cast<uint16_t>(pattern >> (quarter * quarterBits));
}

// Union-find, in which a group goes by its first member.
size_t firstOf(std::vector<size_t>& links, size_t index) {
    for (; links[index] != index; index = links[index])
        links[index] = links[links[index]];
    return index;
}

// Returns whether it is just like an earlier one, which can then stand for it.
bool linkToTwins(const std::vector<PerceptualHash>& looks, size_t index, const std::vector<size_t>& earlier,
                 std::vector<size_t>& links) {
    for (const size_t other : earlier) {
        if (!resemble(looks[index], looks[other]))
            continue;
        const auto [first, second] = std::minmax({firstOf(links, index), firstOf(links, other)});
        links[second] = first;
        if (looks[index] == looks[other])
            return true;
    }
    return false;
}

} // namespace

PerceptualHash lookOf(const Image& squeezed) {
    const cv::Mat pixels = cv::Mat(squeezed.rgb).reshape(3, static_cast<int>(lookSize.height));
    PerceptualHash look;
    cv::resize(pixels, cv::Mat(4, 4, CV_8UC3, look.colours.data()), {4, 4}, 0, 0, cv::INTER_AREA);

    cv::Mat waves;
    cv::cvtColor(pixels, waves, cv::COLOR_RGB2GRAY);
    waves.convertTo(waves, CV_32F);
    cv::dct(waves, waves);
    constexpr float noise = 8; // A wave that is absent must not get a sign from rounding.
    for (int wave = 1; wave < 64; ++wave)
        if (waves.at<float>(wave / 8, wave % 8) > noise)
            look.pattern |= 1UL << static_cast<unsigned>(wave);
    return look;
}

std::vector<std::vector<size_t>> groupNearDuplicates(const std::vector<PerceptualHash>& looks) {
    std::vector<std::vector<size_t>> slots(4U << quarterBits);
    std::vector<size_t> links(looks.size());
    for (size_t index = 0; index < looks.size(); ++index) {
        links[index] = index;
        bool isCopy = false;
        for (unsigned quarter = 0; quarter < 4; ++quarter)
            for (unsigned bit = 0; bit <= quarterBits && !isCopy; ++bit) // The last turn changes no bit.
                isCopy =
                    linkToTwins(looks, index,
                                slots[slotOf(looks[index].pattern, quarter) ^ static_cast<uint16_t>(1U << bit)], links);
        for (unsigned quarter = 0; quarter < 4 && !isCopy; ++quarter)
            slots[slotOf(looks[index].pattern, quarter)].push_back(index);
    }
    std::vector<std::vector<size_t>> groups(looks.size());
    for (size_t index = 0; index < looks.size(); ++index)
        groups[firstOf(links, index)].push_back(index);
    std::erase_if(groups, [](const std::vector<size_t>& group) { return group.size() < 2; });
    return groups;
}

} // namespace burnish
