#pragma once

#include "adapters/adapter.h"
#include "core/rng_key.h"

namespace burnish {

// kohya's network, rank and module dropout for one pass. The masks follow from the RNG keys and the layer's name, so
// they are the same on any number of devices and under gradient checkpointing.
struct AdapterDropout {
    double values = 0;
    double ranks = 0;
    double modules = 0;
    std::vector<RngKey> keys; // One per example in the batch.

    // Rank and module dropout, which are the same for all of a step's batch.
    Adapter apply(Adapter adapter, const std::string& layer) const;
    // What the output of a LoRA's `down` is multiplied by, or undefined. Its rows divide evenly among the examples.
    at::Tensor maskFor(Shape shape, const std::string& layer, at::Device device) const;
};

} // namespace burnish
