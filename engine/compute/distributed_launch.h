#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace burnish {

// This process's rank in a distributed launch. Rank 0 is the leader.
struct Launch {
    int rank = 0;
    int worldSize = 1;
    int localRank = 0; // LOCAL_RANK and LOCAL_WORLD_SIZE.
    int localWorldSize = 1;

    std::string host = "127.0.0.1"; // MASTER_ADDR.
    uint16_t port = 0;              // Of the rendezvous TCPStore.
    bool hasStore = false;          // The launcher hosts the TCPStore. Otherwise rank 0 does.
    std::string storeFile;          // A FileStore, for workers that Burnish spawns itself.
    std::string attempt;            // The restart count, which prefixes the store's keys.
};

// From the variables of torchrun or of Slurm's srun. Nothing for a process that was started alone.
std::optional<Launch> launchFromEnvironment();

} // namespace burnish
