#pragma once

#include <string>

namespace burnish {

// fnmatch, with *, ? and [...]. A star also matches dots and slashes.
bool matchesGlob(const std::string& pattern, const std::string& name);

} // namespace burnish
