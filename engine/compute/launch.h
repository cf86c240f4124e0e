#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace burnish {

// This process's place among those that were started together. Rank 0 leads them.
struct Launch {
    int rank = 0;
    int size = 1;
    int localRank = 0; // These two count only this machine's.
    int localSize = 1;

    std::string host = "127.0.0.1"; // Rank 0's.
    uint16_t port = 0;              // Of the store where they meet.
    bool hasStore = false;          // The launcher serves it. Otherwise rank 0 does.
    std::string storeFile;          // In place of a port, for workers that Burnish starts itself.
    std::string attempt;            // Tells this launch from earlier ones that used the same store.
};

// From the variables of torchrun or of Slurm's srun. Nothing for a process that was started alone.
std::optional<Launch> launchFromEnvironment();

} // namespace burnish
