#pragma once

#include <map>
#include <string>

namespace burnish {

// A hash of each component's weights as they were loaded.
using Fingerprints = std::map<std::string, std::string>;

// The first component that both have and that differs; empty if there is none.
inline std::string differingComponent(const Fingerprints& a, const Fingerprints& b) {
    for (const auto& [component, fingerprint] : a)
        if (b.contains(component) && b.at(component) != fingerprint)
            return component;
    return "";
}

} // namespace burnish
