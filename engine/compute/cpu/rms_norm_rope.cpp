#include "compute/cpu/simd.h"

namespace burnish::cpu {
namespace {

constexpr int64_t tokensPerTask = 32;

// Interleaved RoPE: each pair (a, b) becomes (a cos - b sin, b cos + a sin). `sines` holds those signs.
Vector rotatePairs(Vector values, Vector cosines, Vector sines) {
    return values * cosines + __builtin_shufflevector(values, values, 1, 0, 3, 2, 5, 4, 7, 6) * sines;
}

struct Head {
    const float* input;
    const float* cosines;
    const float* sines;
    int64_t offset; // In a contiguous tensor of the input's shape.
    float inverseRms;
};

void forEachHead(const RmsNormRope& norm, const auto& visit) {
    const int64_t length = norm.input.size(1);
    const int64_t tokens = norm.input.size(0) * length;
    const int64_t heads = norm.input.size(2);
    const int64_t headDim = norm.input.size(3);
    runTasks(ceilDiv(tokens, tokensPerTask), norm.input.numel(), [&](int64_t task) {
        for (int64_t index = task * tokensPerTask * heads; index < std::min((task + 1) * tokensPerTask, tokens) * heads;
             ++index) {
            const float* input = norm.input.const_data_ptr<float>() + index * headDim;
            const float* cosines = norm.cosSin.const_data_ptr<float>() + index / heads % length * headDim;
            Vector squares{};
            for (int64_t lane = 0; lane < headDim; lane += lanes)
                squares += load(input + lane) * load(input + lane);
            visit(task,
                  Head{input, cosines, cosines + length * headDim, index * headDim,
                       1 / std::sqrt(sumOf(squares) / static_cast<float>(headDim) + static_cast<float>(norm.epsilon))});
        }
    });
}

} // namespace

at::Tensor rmsNormRopeForward(const RmsNormRope& norm) {
    const at::Tensor output = at::empty(norm.input.sizes(), at::kFloat);
    forEachHead(norm, [headDim = output.size(3), weight = norm.weight.const_data_ptr<float>(),
                       to = output.data_ptr<float>()](int64_t /*task*/, const Head& head) {
        for (int64_t lane = 0; lane < headDim; lane += lanes)
            store(to + head.offset + lane, rotatePairs(load(head.input + lane) * head.inverseRms * load(weight + lane),
                                                       load(head.cosines + lane), load(head.sines + lane)));
    });
    return output;
}

std::vector<at::Tensor> rmsNormRopeBackward(const RmsNormRope& norm, const at::Tensor& gradient) {
    const int64_t headDim = gradient.size(3);
    const at::Tensor gradInput = at::empty(gradient.sizes(), at::kFloat);
    // One partial sum per task.
    const at::Tensor gradWeights = at::zeros({ceilDiv(gradient.size(0) * gradient.size(1), tokensPerTask), headDim});
    forEachHead(norm, [headDim, weight = norm.weight.const_data_ptr<float>(),
                       gradOutput = gradient.const_data_ptr<float>(), to = gradInput.data_ptr<float>(),
                       sums = gradWeights.data_ptr<float>()](int64_t task, const Head& head) {
        Vector projection{}; // The gradient's projection on the input, which RMSNorm's backward subtracts.
        for (int64_t lane = 0; lane < headDim; lane += lanes) {
            const Vector unrotated =
                rotatePairs(load(gradOutput + head.offset + lane), load(head.cosines + lane), -load(head.sines + lane));
            const Vector gradWeight = unrotated * load(head.input + lane) * head.inverseRms;
            store(sums + task * headDim + lane, load(sums + task * headDim + lane) + gradWeight);
            store(to + head.offset + lane, unrotated * load(weight + lane));
            projection += gradWeight * load(weight + lane);
        }
        const float correction = sumOf(projection) / static_cast<float>(headDim) * head.inverseRms;
        for (int64_t lane = 0; lane < headDim; lane += lanes)
            store(to + head.offset + lane,
                  (load(to + head.offset + lane) - load(head.input + lane) * correction) * head.inverseRms);
    });
    return {gradInput, gradWeights.sum(0)};
}

} // namespace burnish::cpu
