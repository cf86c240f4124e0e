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

// These two are the user's own. BURNISH_CACHE and BURNISH_MODELS name others.
fs::path cacheFolder();
fs::path modelsFolder(); // Downloaded weights.

} // namespace burnish
