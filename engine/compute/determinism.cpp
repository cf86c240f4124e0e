#include "compute/determinism.h"

#include "compute/gpus.h"

namespace burnish {

// The cost is all in attention. In deterministic mode, the memory-efficient kernel gives each head's backward pass a
// single thread block, and cuDNN's kernel is refused. FlashAttention 2 only keeps a few more copies of dQ.
bool isDeterminismCheap(int capability, const Recipe& recipe) {
    constexpr std::array flashGenerations{
        8,  // Ampere and Ada: A100, L40S, RTX 30 and 40. Turing, before them, has only the memory-efficient kernel.
        12, // RTX 50. Between the two, Hopper (H100) and Blackwell (B200) are fastest with cuDNN's.
    };
    // FlashAttention supports neither fp32 nor the VAE's one wide head, which a perceptual loss backpropagates through.
    return std::ranges::count(flashGenerations, capability / 10) > 0 && recipe.precision != Precision::Fp32 &&
           recipe.loss.perceptual == 0;
}

bool isDeterministic(at::Device device, const Recipe& recipe) {
    return recipe.deterministic.value_or(!device.is_cuda() ||
                                         isDeterminismCheap(cudaRuntime().gpus.at(device.index()).capability, recipe));
}

} // namespace burnish
