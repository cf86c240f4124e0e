#pragma once

#include <string>

namespace burnish {

// With the shell's *, ? and [...]. A star crosses dots and slashes.
bool matchesGlob(const std::string& pattern, const std::string& name);

} // namespace burnish
