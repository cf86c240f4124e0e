#pragma once

#include "compute/arithmetic.h"
#include "core/files.h"
#include "data/order.h"

#include <map>

namespace burnish {

// manifest.json: what a checkpoint is. docs/run-folder.md describes each field.
struct Manifest {
    struct Adapter {
        int64_t rank = 0;
        double alpha = 0;
    };

    struct StoredFile {
        uint64_t bytes = 0;
        std::string checksum;
    };

    int64_t step = 0;
    Position position;
    int64_t trainedValues = 0;
    std::string recipe; // As JSON.
    std::map<std::string, std::string> baseFingerprints;
    std::string dataFingerprint;
    Arithmetic arithmetic;
    std::map<std::string, Adapter> adapters; // By layer.
    std::map<std::string, StoredFile> files;

    uint64_t totalBytes() const;
};

inline constexpr const char* manifestName = "manifest.json";
inline constexpr const char* weightsName = "weights.safetensors";
inline constexpr const char* optimizerName = "optimizer.safetensors";

void writeManifest(const fs::path& checkpoint, const Manifest& manifest);
// Also checks that each listed file is there and of the listed size.
Manifest readManifest(const fs::path& checkpoint);
// Reads every byte of the checkpoint.
void verifyChecksums(const fs::path& checkpoint, const Manifest& manifest);

} // namespace burnish
