#include "core/installation.h"

#include "core/hash.h"

namespace burnish {
namespace {

fs::path prefix() {
    static const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
    return folder;
}

} // namespace

const char* version() {
    return BURNISH_VERSION;
}

fs::path resourcesFolder() {
    return prefix() / "share/burnish";
}

fs::path pluginsFolder() {
    return prefix() / "lib/burnish";
}

std::string buildName() {
    static const std::string name = version() + ("+" + hashOfFile("/proc/self/exe").substr(0, 8));
    return name;
}

} // namespace burnish
