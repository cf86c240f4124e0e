#pragma once

#include <c10/core/Device.h>
#include <c10/util/intrusive_ptr.h>
#include <chrono>

namespace c10d {
class Backend;
class Store;
} // namespace c10d

namespace burnish {

struct NcclRequest {
    const c10::intrusive_ptr<c10d::Store>& store;
    int rank = 0;
    int size = 1;
    at::Device device;
    std::chrono::milliseconds timeout;
};

// An NCCL process group. Every rank calls this. A failure never ends the process: the caller polls each c10d::Work, and
// calls abort() on the group when a worker is lost.
c10::intrusive_ptr<c10d::Backend> openNccl(const NcclRequest& request);

extern "C" void burnishOpenNccl(const NcclRequest& request, c10::intrusive_ptr<c10d::Backend>& group);

} // namespace burnish
