#include "data/epoch.h"

#include "core/error.h"
#include "core/text.h"

#include <algorithm>
#include <cmath>

namespace burnish {
namespace {

constexpr double roundingSlack = 1e-6;

// `rest` counts the items of the datasets that have no share.
void requireSharesAddUp(double sum, double rest) {
    constexpr double tolerance = 0.015; // Three thirds may be written as 0.33 each.
    const auto refuse = [&](const char* consequence, const char* remedy) {
        return badInput(concat("The datasets' shares add up to ", formatShare(sum), ", ", consequence, "."), remedy)
            .about({"data"});
    };
    if (sum > 1 + tolerance)
        throw refuse("which is more than all the steps", "Lower a `share`.");
    if (rest > 0 && sum > 1 - roundingSlack)
        throw refuse("which leaves no step for the images without one", "Lower a `share`.");
    if (rest == 0 && sum < 1 - tolerance)
        throw refuse("and there is no other image to take the rest",
                     "Raise a `share`, or give one dataset `repeats` in its place.");
}

// Datasets without a `share` divide the rest by their `counts` of items.
std::vector<double> sharesOfSteps(const std::vector<DataSource>& sources, const std::vector<double>& counts) {
    double sum = 0;
    double rest = 0;
    for (size_t index = 0; index < sources.size(); ++index) {
        const DataSource& source = sources[index];
        if (source.share > 0 && counts[index] == 0)
            throw badInput(
                concat(source.path, " has a share of ", formatShare(source.share), ", but no image to train on."),
                "Put back those that are left out or held out, or take its `share` away.")
                .about({"data"});
        sum += source.share;
        rest += source.share > 0 ? 0 : counts[index];
    }
    if (sum > 0)
        requireSharesAddUp(sum, rest);
    std::vector<double> shares(sources.size());
    for (size_t index = 0; index < sources.size(); ++index) {
        if (const double share = sources[index].share; share > 0)
            shares[index] = rest > 0 ? share : share / sum;
        else if (rest > 0)
            shares[index] = (1 - sum) * counts[index] / rest;
    }
    return shares;
}

} // namespace

Epoch::Epoch(const Dataset& dataset, const Recipe& recipe) {
    const Buckets buckets(recipe);
    std::vector<double> counts(recipe.data.size());
    for (size_t index = 0; index < dataset.images.size(); ++index) {
        const DatasetImage& image = dataset.images[index];
        if (image.repeatsPerEpoch() == 0)
            continue;
        for (const auto& [resolution, bucket] : buckets.allOf(image.info.size)) {
            m_images.push_back({index, resolution, bucket});
            counts.at(image.source) += m_repeats.emplace_back(image.repeatsPerEpoch());
        }
    }
    m_shares = sharesOfSteps(recipe.data, counts);

    constexpr int64_t maxItems = 100'000'000;
    double size = 0;
    for (size_t source = 0; source < counts.size(); ++source)
        if (counts[source] > 0)
            size = std::max(size, std::ceil(counts[source] / m_shares[source] - roundingSlack));
    if (size > maxItems)
        throw badInput(
            concat("With its repeats, an epoch has more than the limit of ", counted(maxItems, "image"), "."),
            "Lower `repeats`, or raise the smallest `share`.")
            .about({"data"});
    m_size = std::llround(size);
    if (std::ranges::none_of(recipe.data, [](const DataSource& source) { return source.share > 0; }))
        return;
    for (size_t index = 0; index < m_images.size(); ++index) {
        const size_t source = dataset.images[m_images[index].image].source;
        m_repeats[index] *= std::max(1.0, size * m_shares[source] / counts[source]);
    }
}

// Systematic sampling: each image, and so each dataset, is within one of its mean in every epoch.
std::vector<size_t> Epoch::items(double offset) const {
    std::vector<size_t> items;
    items.reserve(m_size);
    double reached = 0;
    for (size_t index = 0; index < m_repeats.size(); ++index) {
        reached += m_repeats[index];
        items.resize(static_cast<size_t>(reached + std::clamp(offset, roundingSlack, 1 - roundingSlack)), index);
    }
    items.resize(m_size, m_repeats.size() - 1);
    return items;
}

} // namespace burnish
