#pragma once

#include "adapters/adapter.h"
#include "core/rng_key.h"

namespace burnish {

// What one pass leaves out of an adapter. That follows from the draws and the layer's name, so it is the same on any
// number of devices, and when a block is recomputed.
struct AdapterDropout {
    double values = 0;
    double ranks = 0;
    double modules = 0;
    std::vector<RngKey> draws; // Of each example in the pass.

    // Ranks and whole adapters are left out for all of a step's batch.
    Adapter thin(Adapter adapter, const std::string& layer) const;
    // What passes between a LoRA's halves. Each example has as many rows of it.
    at::Tensor thin(const at::Tensor& narrow, const std::string& layer) const;
};

} // namespace burnish
