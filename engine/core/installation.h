#pragma once

#include "core/files.h"

// The files installed with Burnish, found relative to the executable.
namespace burnish {

const char* version();
// The version, and a hash of the running program.
std::string buildName();
fs::path programFile();
fs::path resourcesFolder();
fs::path pluginsFolder();
fs::path kanjiSourcesFolder();
fs::path manualFolder();

// Burnish's folders among the user's own, by the XDG conventions.
fs::path userCacheFolder();
fs::path userConfigFolder();
fs::path userDataFolder();

// These two are inside userCacheFolder(), unless BURNISH_CACHE and BURNISH_MODELS are set.
fs::path cacheFolder();
fs::path modelsFolder(); // Downloaded weights.

} // namespace burnish
