#pragma once

#include "recipe/recipe.h"

namespace burnish {

enum class Place : std::uint8_t { Device, Host, File };

// How a frozen weight waits between uses. Norms and biases are always in fp32 on the device.
struct Keeping {
    Place place = Place::Device;
    BaseFormat format = BaseFormat::Stored;

    bool operator==(const Keeping&) const = default;
};

// By layer. One that is missing is on the device, as it is stored.
using Keepings = std::map<std::string, Keeping>;

inline Keeping keepingOf(const Keepings& keepings, const std::string& layer) {
    const auto found = keepings.find(layer);
    return found != keepings.end() ? found->second : Keeping();
}

} // namespace burnish
