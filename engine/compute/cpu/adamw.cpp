#include "compute/cpu/simd.h"

namespace burnish::cpu {
namespace {

constexpr int64_t valuesPerTask = 1 << 14;

// A slice of a weight, its gradient and its moments.
struct Piece {
    float* weights;
    const float* gradients;
    float* means;
    float* squares;
    int64_t count;
    double step;
};

class Update {
public:
    Update(const OptimizerSettings& settings, double learningRate, double step)
        : m_oneMinusBeta1(static_cast<float>(1 - settings.beta1)),
          m_oneMinusBeta2(static_cast<float>(1 - settings.beta2)), m_beta2(static_cast<float>(settings.beta2)),
          m_epsilon(static_cast<float>(settings.epsilon)),
          m_decayFactor(static_cast<float>(1 - learningRate * settings.weightDecay)),
          m_stepSize(static_cast<float>(learningRate / (1 - std::pow(settings.beta1, step)))),
          m_biasCorrection2(static_cast<float>(1 / std::sqrt(1 - std::pow(settings.beta2, step)))) {}

    // Updates one SIMD vector.
    void operator()(float* weights, const float* gradients, float* means, float* squares) {
        const Vector gradient = load(gradients);
        const Vector mean = load(means) + m_oneMinusBeta1 * (gradient - load(means));
        const Vector square = m_beta2 * load(squares) + m_oneMinusBeta2 * gradient * gradient;
        const Vector before = load(weights);
        const Vector after =
            before * m_decayFactor - m_stepSize * mean / (squareRoot(square) * m_biasCorrection2 + m_epsilon);
        store(means, mean);
        store(squares, square);
        store(weights, after);
        m_updateSquares += (after - before) * (after - before);
        m_weightSquares += before * before;
    }

    std::array<double, 2> squaredNorms() const { return {sumOf(m_updateSquares), sumOf(m_weightSquares)}; }

private:
    float m_oneMinusBeta1;
    float m_oneMinusBeta2;
    float m_beta2;
    float m_epsilon;
    float m_decayFactor;
    float m_stepSize;
    float m_biasCorrection2;
    Vector m_updateSquares{};
    Vector m_weightSquares{};
};

[[gnu::flatten]] std::array<double, 2> updatePiece(Piece piece, const OptimizerSettings& settings, double rate) {
    Update update(settings, rate, piece.step);
    const int64_t alignedCount = piece.count / lanes * lanes;
    for (int64_t index = 0; index < alignedCount; index += lanes)
        update(piece.weights + index, piece.gradients + index, piece.means + index, piece.squares + index);

    const int64_t rest = piece.count - alignedCount; // The tail is zero-padded to a whole vector.
    std::array<std::array<float, lanes>, 4> padded{};
    const std::array changed{piece.weights + alignedCount, piece.means + alignedCount, piece.squares + alignedCount};
    for (size_t kind = 0; kind < changed.size(); ++kind)
        std::copy_n(changed[kind], rest, padded[kind].data());
    std::copy_n(piece.gradients + alignedCount, rest, padded[3].data());
    update(padded[0].data(), padded[3].data(), padded[1].data(), padded[2].data());
    for (size_t kind = 0; kind < changed.size(); ++kind)
        std::copy_n(padded[kind].data(), rest, changed[kind]);
    return update.squaredNorms();
}

} // namespace

at::Tensor stepAdamW(const AdamWTensors& tensors, const OptimizerSettings& settings, double learningRate) {
    const int64_t values = tensors.weights.numel();
    const Piece all{tensors.weights.data_ptr<float>(),
                    tensors.gradients.const_data_ptr<float>(),
                    tensors.means.data_ptr<float>(),
                    tensors.squares.data_ptr<float>(),
                    values,
                    *tensors.step.const_data_ptr<float>()};
    const at::Tensor norms = at::empty({ceilDiv(values, valuesPerTask), 2}, at::kDouble);
    runTasks(norms.size(0), 2 * values, [&, each = norms.data_ptr<double>()](int64_t task) {
        const int64_t first = task * valuesPerTask;
        const Piece piece{all.weights + first,
                          all.gradients + first,
                          all.means + first,
                          all.squares + first,
                          std::min(valuesPerTask, values - first),
                          all.step};
        std::ranges::copy(updatePiece(piece, settings, learningRate), each + 2 * task);
    });
    return norms.sum(0).to(at::kFloat);
}

} // namespace burnish::cpu
