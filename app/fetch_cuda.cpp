#include "app/commands.h"
#include "app/terminal.h"
#include "core/text.h"
#include "hub/cuda_download.h"
#include "session/setup_queries.h"

namespace burnish {

// Signals are not deferred: a partial download is kept and resumes.
int runFetchCuda(const NoArguments&) {
    constexpr uint64_t mebibyte = 1UL << 20U;
    Terminal terminal;
    const CudaLibraries libraries = pinnedCudaLibraries();
    if (libraries.areFetched()) {
        terminal.print("The CUDA libraries are here already. `burnish doctor` tests the GPU.");
        return 0;
    }
    if (!libraries.wheels.empty()) {
        // Only a warning, since the login node of a cluster fetches them for the others.
        if (const AvailableDevices devices = findDevices(); devices.gpus.empty() && !devices.wanted)
            printWarning(concat("This machine will not be able to use them, because ", devices.best.reason, "."));
        terminal.print(concat("Downloading ", formatBytes(libraries.downloadBytes()), " of NVIDIA's libraries into ",
                              libraries.folder, ". NVIDIA's licences apply, and are put there too."));
    }
    fetchCudaLibraries(libraries, [&](uint64_t done, uint64_t total) {
        terminal.show(StageReached{"Downloading, in MiB", static_cast<int64_t>(done / mebibyte),
                                   static_cast<int64_t>((total + mebibyte - 1) / mebibyte)});
    });
    terminal.print("The CUDA libraries are in place. `burnish doctor` tests the GPU.");
    return 0;
}

} // namespace burnish
