#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace burnish {

inline constexpr uint64_t maxCaptionBytes = 64UL * 1024;

// Its lines trimmed, and the blank ones dropped.
std::string tidyCaption(std::string_view text);

// What stands between a caption's commas.
std::vector<std::string> tagsOf(std::string_view caption);

} // namespace burnish
