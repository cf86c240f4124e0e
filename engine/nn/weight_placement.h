#pragma once

#include "recipe/recipe.h"

namespace burnish {

enum class Place : std::uint8_t { Device, Host, File };

// Where, and in what format, a frozen weight is kept. Norms and biases are always on the device.
struct WeightPlacement {
    Place place = Place::Device;
    BaseFormat format = BaseFormat::Stored;
    Precision precision = Precision::Auto; // With 16 bits, it is cast once and not in each pass.
    bool multipliesIn8Bits = false;

    bool operator==(const WeightPlacement&) const = default;
};

// By layer. One that is missing is on the device, as it is stored.
using WeightPlacements = std::map<std::string, WeightPlacement>;

inline WeightPlacement placementOf(const WeightPlacements& placements, const std::string& layer) {
    const auto found = placements.find(layer);
    return found != placements.end() ? found->second : WeightPlacement();
}

} // namespace burnish
