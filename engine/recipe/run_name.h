#pragma once

#include <algorithm>
#include <string_view>

namespace burnish {

// A run's name starts the names of its exports, which may be copied to exFAT or NTFS.
inline constexpr const char* runNameRule =
    R"(fit for a file: up to 120 bytes, with no dot at its start and none of / \ : * ? " < > |)";

inline bool isRunName(std::string_view name) {
    return !name.empty() && name.size() <= 120 && !name.starts_with('.') &&
           name.find_first_of(R"(/\:*?"<>|)") == std::string_view::npos &&
           std::ranges::none_of(name, [](unsigned char each) { return each < ' '; });
}

} // namespace burnish
