#pragma once

#include <cstdint>
#include <functional>

// A device for finding placement faults without a GPU. It computes with the CPU's kernels, but is as strict as CUDA: an
// operator refuses tensors from two devices, and reading through a data pointer is a segmentation fault. It
// captures graphs by CUDA's rules, and has a side stream.
namespace burnish::testing {

inline constexpr const char* standInName = "standin";

// Call it once, before any work on tensors. From then on, LibTorch takes it for the process's accelerator.
void registerStandIn();

// How often the host has asked for its values so far. Each time, a GPU would first finish all its work.
int64_t standInReads();

struct StandInWork {
    int64_t operators = 0;        // Those that a GPU would launch a kernel for, which views and allocations are not.
    int64_t elementwiseBytes = 0; // Read and written by all but matmuls, convolutions and attention.
    int64_t replays = 0;          // Of graphs, whose operators are counted only at their capture.
    int64_t copiesAhead = 0;      // Those of the side stream that were on their way while a kernel ran.
};

// Since the last call.
StandInWork takeStandInWork();

// What an untried kind of card might get wrong.
struct StandInFaults {
    bool breaksFusedKernels = false;
    bool refusesCapture = false;
    bool breaksReplays = false;
};

StandInFaults& standInFaults();

// Who else uses its memory. A tensor that does not fit is refused as CUDA's allocator refuses it.
struct StandInMemory {
    uint64_t totalBytes = 64UL << 30U;
    uint64_t othersBytes = 0; // Of other programs.
    uint64_t hiddenBytes = 0; // Reported as free, but not to be had, as with workspaces and fragments.
    bool canPin = true;
    std::function<void()> onAllocation; // Before each.
};

StandInMemory& standInMemory();
// As CUDA's allocator does, it keeps the most that tensors have taken, until its cache is emptied.
uint64_t standInReservedBytes();
// The most that tensors have taken since the last call.
uint64_t takeStandInPeakBytes();

} // namespace burnish::testing
