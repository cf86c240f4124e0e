#pragma once

#include "compute/autograd.h"

namespace burnish {

struct Work {
    double products = 0; // These two count floating-point operations, as the plain way would do them.
    double convolutions = 0;
    double operators = 0;
};

// A network on the device at::kMeta has shapes but no values, so it runs in a moment, forward and backward. While a
// Rehearsal lives, it adds up what the same calls on this thread would take on a real device, in the precision of
// their Autocast and with the operators that such a device gets.
class MetaTrace {
public:
    explicit MetaTrace(bool isOnCpu);
    ~MetaTrace();
    MetaTrace(const MetaTrace&) = delete;
    MetaTrace& operator=(const MetaTrace&) = delete;

    // Of the tensors made since it began.
    uint64_t peakBytes() const;
    const Work& work() const;

    struct Part {
        Tensors inputs;
        Tensors kept; // For the backward pass.
        Work forward;
        Work backwardForEach; // Input that wants a gradient, except a vector.
        int64_t backwardScratchBytes = 0;
    };

    static bool isOnCpu();
    // Whether the real operator would be one of Burnish's fused kernels, which are for a CPU in fp32.
    static bool isFused(const at::Tensor& input);

    // Stands in for an operator whose result is like `output`.
    static at::Tensor play(const at::Tensor& output, const Part& part);
};

} // namespace burnish
