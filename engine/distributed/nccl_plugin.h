#pragma once

#include "distributed/nccl.h"

// The boundary with libburnish_nccl.so. It is apart from the CUDA plugin because it needs NCCL's header, and one GPU
// should work without that.
namespace burnish {

extern "C" void burnishOpenNccl(const NcclRequest& request, c10::intrusive_ptr<c10d::Backend>& group);

} // namespace burnish
