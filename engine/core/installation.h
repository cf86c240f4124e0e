#pragma once

#include "core/files.h"

// The files that come with Burnish, found from the running program's own place.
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

// These two lie in the first of those, unless BURNISH_CACHE and BURNISH_MODELS name others.
fs::path cacheFolder();
fs::path modelsFolder(); // Downloaded weights.

} // namespace burnish
