#pragma once

#include "compute/autograd.h"

namespace burnish {

struct Work {
    // The matmuls with the weights of frozen linear layers, which may be in 8 bits.
    struct Frozen {
        double flops = 0;
        double activationValues = 0; // Read and written.
        double operators = 0;
    };

    double matmuls = 0; // These two count the FLOPs of the naive algorithm.
    double convolutions = 0;
    double operators = 0;
    Frozen frozen; // Part of the above.
};

// A network on the meta device has shapes but no values, so it runs in a moment, forward and backward. While a
// MetaTrace lives, it counts the memory and FLOPs that this thread's calls would take on a real device, in the
// precision of their Autocast and with that device's kernels.
class MetaTrace {
public:
    explicit MetaTrace(bool isOnCpu);
    ~MetaTrace();
    MetaTrace(const MetaTrace&) = delete;
    MetaTrace& operator=(const MetaTrace&) = delete;

    // Peak memory of the tensors allocated during the trace.
    uint64_t peakBytes() const;
    const Work& work() const;

    struct Operator {
        Tensors inputs;
        Tensors kept; // Saved for the backward pass.
        Work forward;
        Work backwardForEach; // For each input that needs a gradient, except a vector.
        int64_t backwardScratchBytes = 0;
    };

    static bool isOnCpu();
    // Whether the real operator would be one of the kernels in cpu/, which are for fp32.
    static bool takesCpuKernels(const at::Tensor& input);

    static void count(const Work& work); // One operator.
    static void countFrozen(int64_t rows, at::IntArrayRef weightShape);
    // Counts an operator, and gives `output` a backward pass that counts its gradients.
    static at::Tensor record(const at::Tensor& output, const Operator& traced);
};

} // namespace burnish
