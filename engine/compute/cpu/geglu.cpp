#include "compute/cpu/simd.h"

namespace burnish::cpu {
namespace {

// The standard normal distribution at a point.
struct Gaussian {
    Vector pdf;
    Vector cdf;
};

// Abramowitz and Stegun, 26.2.17, which is within 7.5e-8.
Gaussian normalAt(Vector x) {
    const Vector pdf = 0.39894228F * fastExp(-0.5F * x * x);
    const Vector t = 1 / (1 + 0.2316419F * larger(x, -x));
    const Vector tail =
        pdf * t * (0.31938153F + t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F))));
    return {pdf, x > 0 ? 1 - tail : tail};
}

// Calls `visit` with a vector's offset in the output, and those of its value and its gate in the input.
void forEachVector(const at::Tensor& input, const auto& visit) {
    constexpr int64_t rowsPerTask = 32;
    const int64_t width = input.size(-1) / 2;
    const int64_t rows = input.numel() / input.size(-1);
    runTasks(ceilDiv(rows, rowsPerTask), input.numel(), [=](int64_t task) {
        for (int64_t row = task * rowsPerTask; row < std::min((task + 1) * rowsPerTask, rows); ++row)
            for (int64_t offset = row * width; offset < (row + 1) * width; offset += lanes)
                visit(offset, offset + row * width, offset + (row + 1) * width);
    });
}

} // namespace

at::Tensor geglu(const at::Tensor& input) {
    std::vector<int64_t> shape = input.sizes().vec();
    shape.back() /= 2;
    const at::Tensor output = at::empty(shape, at::kFloat);
    forEachVector(input, [from = input.const_data_ptr<float>(),
                          to = output.data_ptr<float>()](int64_t offset, int64_t valueOffset, int64_t gateOffset) {
        const Vector gate = load(from + gateOffset);
        store(to + offset, load(from + valueOffset) * gate * normalAt(gate).cdf);
    });
    return output;
}

at::Tensor gegluBackward(const at::Tensor& input, const at::Tensor& gradient) {
    const at::Tensor gradInput = at::empty_like(input);
    forEachVector(input, [from = input.const_data_ptr<float>(), gradOutput = gradient.const_data_ptr<float>(),
                          to = gradInput.data_ptr<float>()](int64_t offset, int64_t valueOffset, int64_t gateOffset) {
        const Vector gate = load(from + gateOffset);
        const Gaussian normal = normalAt(gate);
        store(to + valueOffset, load(gradOutput + offset) * gate * normal.cdf);
        store(to + gateOffset, load(gradOutput + offset) * load(from + valueOffset) * (normal.cdf + gate * normal.pdf));
    });
    return gradInput;
}

} // namespace burnish::cpu
