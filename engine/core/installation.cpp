#include "core/installation.h"

#include "core/hash.h"
#include "core/machine.h"

namespace burnish {
namespace {

fs::path prefix() {
    static const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
    return folder;
}

fs::path usersFolder(const char* variable, const char* name) {
    const fs::path caches = environmentVariable("XDG_CACHE_HOME", "~/.cache");
    return resolvePath(environmentVariable(variable, caches / "burnish" / name));
}

} // namespace

const char* version() {
    return BURNISH_VERSION;
}

fs::path programFile() {
    return prefix() / "bin/burnish";
}

fs::path resourcesFolder() {
    return prefix() / "share/burnish";
}

fs::path pluginsFolder() {
    return prefix() / "lib/burnish";
}

fs::path kanjiSourcesFolder() {
    return prefix() / "share/burnish-kanji";
}

fs::path cacheFolder() {
    return usersFolder("BURNISH_CACHE", "data");
}

fs::path modelsFolder() {
    return usersFolder("BURNISH_MODELS", "models");
}

std::string buildName() {
    static const std::string name = version() + ("+" + hashOfFile("/proc/self/exe").substr(0, 8));
    return name;
}

} // namespace burnish
