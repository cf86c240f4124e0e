#pragma once

#include "core/files.h"

namespace burnish {

struct PinnedWheel {
    std::string name; // On PyPI.
    std::string sha256;
    uint64_t bytes = 0;
};

// NVIDIA's libraries, which LibTorch needs for a GPU and which are too large to come with Burnish.
struct CudaLibraries {
    std::vector<PinnedWheel> wheels; // Empty in a build with a custom LibTorch.
    fs::path folder;                 // Exists only once all are unpacked.

    uint64_t downloadBytes() const;
    bool areFetched() const { return isFolder(folder); }
};

// The versions that this build's LibTorch was linked against.
CudaLibraries pinnedCudaLibraries();

} // namespace burnish
