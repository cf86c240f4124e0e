#pragma once

#include <algorithm>
#include <map>
#include <string>

namespace burnish {

// A hash of each component's weights as they were loaded, and of each frozen adapter's.
using Fingerprints = std::map<std::string, std::string>;

inline constexpr std::string_view frozenAdapterLabel = "frozen adapter ";

// Its name among the fingerprints.
inline std::string frozenAdapterName(size_t position) {
    return std::string(frozenAdapterLabel) + std::to_string(position + 1);
}

// The first component that both have and that differs; empty if there is none. An adapter may have moved in its list.
inline std::string differingComponent(const Fingerprints& a, const Fingerprints& b) {
    for (const auto& [component, fingerprint] : b) {
        const auto isSame = [&wanted = fingerprint](const auto& each) { return each.second == wanted; };
        const bool hasMoved = component.starts_with(frozenAdapterLabel) && std::ranges::any_of(a, isSame);
        if (a.contains(component) && a.at(component) != fingerprint && !hasMoved)
            return component;
    }
    return "";
}

inline Fingerprints withoutFrozenAdapters(Fingerprints all) {
    std::erase_if(all, [](const auto& each) { return each.first.starts_with(frozenAdapterLabel); });
    return all;
}

} // namespace burnish
