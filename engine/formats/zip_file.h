#pragma once

#include "formats/stored_tensor.h"

namespace burnish {

// The members of a zip file, by name. They keep it open, and any thread may read them. Reading the whole of one checks
// its CRC.
std::map<std::string, StoredBytes> zipMembers(const fs::path& path);

} // namespace burnish
