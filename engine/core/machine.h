#pragma once

#include "core/files.h"

// What the machine has to spare.
namespace burnish {

// What can be taken without swapping, and within the limit of a container.
uint64_t freeMemoryBytes();
// The largest number when the drive does not say.
uint64_t freeDiskBytes(const fs::path& folder);

} // namespace burnish
