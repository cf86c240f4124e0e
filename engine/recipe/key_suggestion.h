#pragma once

#include <string>
#include <vector>

namespace burnish {

struct KnownKey {
    std::string name;
    std::string title;
    std::string aliases;
};

// The key that an unknown one probably stands for: it may be in the wrong section, go by its title or by another
// trainer's name, or be misspelt. Empty if none is likely.
std::string suggestKey(const std::string& unknown, const std::vector<KnownKey>& known);

} // namespace burnish
