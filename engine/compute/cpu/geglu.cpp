#include "compute/cpu/vectors.h"

namespace burnish::cpu {
namespace {

// The standard normal distribution at a point.
struct Normal {
    Vector density;
    Vector below;
};

// Abramowitz and Stegun, 26.2.17, which is within 7.5e-8.
Normal normalAt(Vector x) {
    const Vector density = 0.39894228F * eToThe(-0.5F * x * x);
    const Vector t = 1 / (1 + 0.2316419F * larger(x, -x));
    const Vector tail =
        density * t * (0.31938153F + t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F))));
    return {density, x > 0 ? 1 - tail : tail};
}

// Gives `visit` a vector's place in the output, and those of its value and its gate in the input.
void forEachVector(const at::Tensor& input, const auto& visit) {
    constexpr int64_t rowsPerTask = 32;
    const int64_t width = input.size(-1) / 2;
    const int64_t rows = input.numel() / input.size(-1);
    runTasks(partsOf(rows, rowsPerTask), input.numel(), [=](int64_t task) {
        for (int64_t row = task * rowsPerTask; row < std::min((task + 1) * rowsPerTask, rows); ++row)
            for (int64_t place = row * width; place < (row + 1) * width; place += lanes)
                visit(place, place + row * width, place + (row + 1) * width);
    });
}

} // namespace

at::Tensor geglu(const at::Tensor& input) {
    std::vector<int64_t> shape = input.sizes().vec();
    shape.back() /= 2;
    const at::Tensor output = at::empty(shape, at::kFloat);
    forEachVector(input, [from = input.const_data_ptr<float>(),
                          to = output.data_ptr<float>()](int64_t place, int64_t ofValue, int64_t ofGate) {
        const Vector gate = load(from + ofGate);
        store(to + place, load(from + ofValue) * gate * normalAt(gate).below);
    });
    return output;
}

at::Tensor gegluBack(const at::Tensor& input, const at::Tensor& gradient) {
    const at::Tensor toInput = at::empty_like(input);
    forEachVector(input, [from = input.const_data_ptr<float>(), incoming = gradient.const_data_ptr<float>(),
                          to = toInput.data_ptr<float>()](int64_t place, int64_t ofValue, int64_t ofGate) {
        const Vector gate = load(from + ofGate);
        const Normal normal = normalAt(gate);
        store(to + ofValue, load(incoming + place) * gate * normal.below);
        store(to + ofGate, load(incoming + place) * load(from + ofValue) * (normal.below + gate * normal.density));
    });
    return toInput;
}

} // namespace burnish::cpu
