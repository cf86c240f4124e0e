#pragma once

#include "nn/networks/flux_config.h"

// The names of FLUX's own code, which ComfyUI's and kohya's files keep.
namespace burnish {

// One of its layers, which may be several of ours: q, k and v are fused, and in FLUX.1's single blocks the hidden
// layer too.
struct FluxModule {
    std::string theirs;
    std::vector<std::string> ours; // In the order of their rows.
    bool swapsHalves = false;      // The last modulation has its shift first, and ours its scale.

    // The rows of one of `ours`. Each but the last has `width`. Applied again, a swap is undone.
    LazyTensor rowsOf(size_t member, const LazyTensor& whole, int64_t width) const;
};

std::vector<FluxModule> fluxModules(const FluxConfig& config);

// For a whole transformer, whose tensors give its layout. Those that already have our names stay as they are.
LazyTensors fluxFromOriginal(LazyTensors tensors);
LazyTensors fluxToOriginal(const LazyTensors& tensors, const FluxConfig& config);

} // namespace burnish
