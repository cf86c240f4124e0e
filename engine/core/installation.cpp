#include "core/installation.h"

#include "core/hash.h"
#include "core/os_resources.h"

namespace burnish {
namespace {

fs::path prefix() {
    static const fs::path folder = executablePath().parent_path().parent_path();
    return folder;
}

// The XDG specification says to ignore a relative path.
fs::path xdgFolder(const char* variable, const char* fallback) {
    const std::string chosen = environmentVariable(variable);
    return resolvePath(chosen.starts_with('/') || chosen.starts_with("~/") ? chosen : fallback) / "burnish";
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

fs::path manualFolder() {
    return prefix() / "share/doc/burnish/docs";
}

fs::path userCacheFolder() {
    return xdgFolder("XDG_CACHE_HOME", "~/.cache");
}

fs::path userConfigFolder() {
    return xdgFolder("XDG_CONFIG_HOME", "~/.config");
}

fs::path userDataFolder() {
    return xdgFolder("XDG_DATA_HOME", "~/.local/share");
}

fs::path cacheFolder() {
    return resolvePath(environmentVariable("BURNISH_CACHE", userCacheFolder() / "data"));
}

fs::path modelsFolder() {
    return resolvePath(environmentVariable("BURNISH_MODELS", userCacheFolder() / "models"));
}

std::string buildName() {
    static const std::string name = version() + ("+" + hashOfFile(executableImage()).substr(0, 8));
    return name;
}

} // namespace burnish
