#include "compute/cpu/vectors.h"

namespace burnish::cpu {
namespace {

constexpr int64_t tokensPerTask = 32;

// Each pair of neighbours (a, b) becomes (a cos - b sin, b cos + a sin). The sines hold those signs.
Vector turned(Vector values, Vector cosines, Vector sines) {
    return values * cosines + __builtin_shufflevector(values, values, 1, 0, 3, 2, 5, 4, 7, 6) * sines;
}

struct Head {
    const float* input;
    const float* cosines;
    const float* sines;
    int64_t place; // In a contiguous tensor of the input's shape.
    float inverseSize;
};

void forEachHead(const RmsNormRope& norm, const auto& visit) {
    const int64_t length = norm.input.size(1);
    const int64_t tokens = norm.input.size(0) * length;
    const int64_t heads = norm.input.size(2);
    const int64_t width = norm.input.size(3);
    runTasks(partsOf(tokens, tokensPerTask), norm.input.numel(), [&](int64_t task) {
        for (int64_t index = task * tokensPerTask * heads; index < std::min((task + 1) * tokensPerTask, tokens) * heads;
             ++index) {
            const float* input = norm.input.const_data_ptr<float>() + index * width;
            const float* cosines = norm.turns.const_data_ptr<float>() + index / heads % length * width;
            Vector squares{};
            for (int64_t lane = 0; lane < width; lane += lanes)
                squares += load(input + lane) * load(input + lane);
            visit(task,
                  Head{input, cosines, cosines + length * width, index * width,
                       1 / std::sqrt(sumOf(squares) / static_cast<float>(width) + static_cast<float>(norm.epsilon))});
        }
    });
}

} // namespace

at::Tensor normAndTurn(const RmsNormRope& norm) {
    const at::Tensor output = at::empty(norm.input.sizes(), at::kFloat);
    forEachHead(norm, [width = output.size(3), weight = norm.weight.const_data_ptr<float>(),
                       to = output.data_ptr<float>()](int64_t /*task*/, const Head& head) {
        for (int64_t lane = 0; lane < width; lane += lanes)
            store(to + head.place + lane, turned(load(head.input + lane) * head.inverseSize * load(weight + lane),
                                                 load(head.cosines + lane), load(head.sines + lane)));
    });
    return output;
}

std::vector<at::Tensor> normAndTurnBack(const RmsNormRope& norm, const at::Tensor& gradient) {
    const int64_t width = gradient.size(3);
    const at::Tensor toInput = at::empty(gradient.sizes(), at::kFloat);
    // By task.
    const at::Tensor toWeights = at::zeros({partsOf(gradient.size(0) * gradient.size(1), tokensPerTask), width});
    forEachHead(norm, [width, weight = norm.weight.const_data_ptr<float>(), incoming = gradient.const_data_ptr<float>(),
                       to = toInput.data_ptr<float>(),
                       sums = toWeights.data_ptr<float>()](int64_t task, const Head& head) {
        Vector along{}; // The gradient's share in the direction of the head itself, which the norm takes out.
        for (int64_t lane = 0; lane < width; lane += lanes) {
            const Vector unturned =
                turned(load(incoming + head.place + lane), load(head.cosines + lane), -load(head.sines + lane));
            const Vector toWeight = unturned * load(head.input + lane) * head.inverseSize;
            store(sums + task * width + lane, load(sums + task * width + lane) + toWeight);
            store(to + head.place + lane, unturned * load(weight + lane));
            along += toWeight * load(weight + lane);
        }
        const float share = sumOf(along) / static_cast<float>(width) * head.inverseSize;
        for (int64_t lane = 0; lane < width; lane += lanes)
            store(to + head.place + lane,
                  (load(to + head.place + lane) - load(head.input + lane) * share) * head.inverseSize);
    });
    return {toInput, toWeights.sum(0)};
}

} // namespace burnish::cpu
