#pragma once

#include <string>
#include <vector>

namespace burnish {

struct VersionInfo {
    std::string key; // For JSON.
    std::string title;
    std::string value;
};

// What a bug report needs to know of this build and this machine. The engine itself knows no Qt.
std::vector<VersionInfo> listVersions(const std::string& qtVersion);

} // namespace burnish
