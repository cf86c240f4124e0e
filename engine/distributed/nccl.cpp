#include "distributed/nccl.h"

#include "core/error.h"
#include "core/installation.h"
#include "core/os_resources.h"
#include "core/shared_library.h"
#include "core/text.h"

#include <torch/csrc/distributed/c10d/Backend.hpp>

namespace burnish {
namespace {

bool countsSeveral(const char* variable) {
    const char* count = std::getenv(variable);
    return count != nullptr && std::string_view(count) != "1";
}

// LibTorch and NCCL take these only from the environment. They are set before main(), while there is only one thread.
bool configureNccl() noexcept {
    // LibTorch's watchdogs would abort the process, and torchrun asks them to. Now they only mark the work as failed.
    for (const char* variable :
         {"TORCH_NCCL_ASYNC_ERROR_HANDLING", "TORCH_NCCL_ENABLE_MONITORING", "TORCH_NCCL_RETHROW_CUDA_ERRORS"})
        setEnvironmentVariable(variable, "0");
    // NCCL trusts whoever connects, so only a launcher's workers may listen on a network.
    if (!countsSeveral("WORLD_SIZE") && !countsSeveral("SLURM_STEP_NUM_TASKS")) {
        setEnvironmentVariable("NCCL_SOCKET_IFNAME", "lo");
        setEnvironmentVariable("NCCL_NET", "Socket");
    }
    return true;
}
[[maybe_unused]] const bool isNcclConfigured = configureNccl();

decltype(&burnishOpenNccl) loadPlugin() {
    const fs::path path = pluginsFolder() / "libburnish_nccl.so";
    if (!isFile(path))
        throw failure("Several GPUs need NCCL, which this build lacks.",
                      "Run ./run build on this machine, which fetches NCCL, or train on one GPU.");
    const Library plugin(path, Library::Symbols::Checked);
    if (!plugin.isLoaded())
        throw failure(concat("Several GPUs need NCCL, which did not load (", plugin.problem(), ")."),
                      "Run `burnish fetch-cuda`, or train on one GPU.");
    return plugin.function<decltype(burnishOpenNccl)>("burnishOpenNccl");
}

Error cannotConnect(at::Device device, std::string_view cause) {
    return failure(
        concat("NCCL could not connect ", device.str(), " with the other GPUs (", split(cause, '\n').front(), ")."),
        "Set NCCL_DEBUG=WARN to see why, or train on one GPU.");
}

} // namespace

c10::intrusive_ptr<c10d::Backend> openNccl(const NcclRequest& request) {
    const auto open = loadPlugin();
    c10::intrusive_ptr<c10d::Backend> group;
    try {
        open(request, group);
    } catch (const std::exception& error) {
        throw cannotConnect(request.device, error.what());
    }
    return group;
}

} // namespace burnish
