#pragma once

#include "core/files.h"

// This Burnish with every library that it loads, down to glibc and the C++ library, so that it runs on any x86-64 Linux
// whatever it was built on. Only NVIDIA's driver comes from the host.
namespace burnish {

// Fills an empty folder with links to those files, and with bin/burnish, which starts them.
void linkPortableCopy(const fs::path& folder);
uint64_t portableCopyBytes();

} // namespace burnish
