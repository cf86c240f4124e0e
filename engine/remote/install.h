#pragma once

#include "remote/machine.h"

#include <optional>

// Looking at a machine, and putting Burnish on it. Both block.
namespace burnish {

struct MachineReport {
    std::optional<Error> programProblem; // Nothing else is known if it has none of this version.
    uint64_t programBytes = 0;           // Of what would be sent.
    uint64_t cudaBytes = 0;              // Of the libraries that it would download.
    std::vector<RemoteGpu> gpus;
    std::string noGpuReason; // A clause.

    bool isReady() const { return !programProblem && cudaBytes == 0; }
};

MachineReport inspectMachine(const Machine& machine, Prompts prompts, const CancelCheck& poll);

// It is called often, and may throw to cancel.
using InstallProgress = std::function<void(const std::string& stage, int percent)>;

// Sends this Burnish and has it fetch its CUDA libraries, each only if it is needed.
MachineReport installOn(const Machine& machine, Prompts prompts, const InstallProgress& onProgress);

} // namespace burnish
