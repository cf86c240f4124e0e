#include "core/system_description.h"

#include "core/files.h"
#include "core/text.h"

#include <fstream>
#include <sys/utsname.h>

namespace burnish {
namespace {

// Looks `key` up in a file of `key: value` or `key="value"` lines.
std::string valueIn(const fs::path& path, std::string_view key) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with(key)) {
            std::erase(line, '"');
            return std::string(trimmed(line.substr(line.find_first_of(":=") + 1)));
        }
    }
    return "unknown";
}

} // namespace

std::string describeSystem() {
    utsname kernel{};
    uname(&kernel);
    return concat(valueIn("/etc/os-release", "PRETTY_NAME"), ", ", kernel.sysname, " ", kernel.release, ", ",
                  kernel.machine);
}

std::string processorName() {
    return valueIn("/proc/cpuinfo", "model name");
}

std::vector<std::string> processorFlags() {
    return split(valueIn("/proc/cpuinfo", "flags"), ' ');
}

// Read from the kernel module, which WSL lacks.
std::string nvidiaDriverRelease() {
    for (const std::string& word : split(valueIn("/proc/driver/nvidia/version", "NVRM version"), ' '))
        if (word.find('.') != std::string::npos)
            return word;
    return "";
}

} // namespace burnish
