#include "distributed/nccl.h"

#if __has_include(<torch/csrc/distributed/c10d/NCCLCommon.hpp>)
#include <torch/csrc/distributed/c10d/nccl2/ProcessGroupNCCL.hpp>
using NcclGroup = c10d::nccl2::ProcessGroupNCCL;
#else
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
using NcclGroup = c10d::ProcessGroupNCCL;
#endif

namespace burnish {

void burnishOpenNccl(const NcclRequest& request, c10::intrusive_ptr<c10d::Backend>& group) {
    const c10::DeviceGuard onDevice(request.device);
    const auto options = NcclGroup::Options::create();
    options->timeout = request.timeout;
    group = c10::make_intrusive<NcclGroup>(request.store, request.rank, request.size, options);
    group->setBoundDeviceId(request.device); // Left to itself, LibTorch would guess the GPU from the rank.
    group->eagerConnectSingleDevice(request.device);
}

} // namespace burnish
