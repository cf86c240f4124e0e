#include "adapters/low_rank.h"

#include "compute/random.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// Truncated SVD of basis * core, where `basis` is orthonormal. Each factor takes the root of the singular values, so
// that neither leaves fp16's range.
Approximation truncate(const at::Tensor& basis, const at::Tensor& core, int64_t rank) {
    const auto [left, values, right] = at::linalg_svd(core, false);
    const at::Tensor roots = values.slice(0, 0, rank).sqrt();
    return {{basis.mm(left.slice(1, 0, rank) * roots), right.slice(0, 0, rank) * roots.unsqueeze(1)},
            {sumOfSquares(values), sumOfSquares(values.slice(0, rank))}};
}

at::Tensor orthonormalBasis(const at::Tensor& columns) {
    return std::get<0>(at::linalg_qr(columns));
}

} // namespace

double sumOfSquares(const at::Tensor& tensor) {
    return std::pow(at::linalg_vector_norm(tensor, 2, std::nullopt, false, at::kDouble).item<double>(), 2);
}

Approximation approximate(const LowRankFactors& matrix, int64_t rank) {
    const auto [basis, core] = at::linalg_qr(matrix.up);
    if (matrix.down.size(0) <= rank)
        return {matrix, {sumOfSquares(core.mm(matrix.down))}};
    return truncate(basis, core.mm(matrix.down), rank);
}

// Randomised SVD: Halko et al. 2011, algorithm 4.4.
Approximation approximate(const at::Tensor& matrix, int64_t rank) {
    constexpr int powerIterations = 4;
    const int64_t sketchRank = std::min({2 * rank + 32, matrix.size(0), matrix.size(1)});
    at::Tensor basis = orthonormalBasis(matrix.mm(randomNormal({matrix.size(1), sketchRank}, 0)));
    for (int round = 0; round < powerIterations; ++round)
        basis = orthonormalBasis(matrix.mm(orthonormalBasis(matrix.t().mm(basis))));
    const LowRankFactors factors = truncate(basis, basis.t().mm(matrix), rank).factors;
    return {factors, {sumOfSquares(matrix), sumOfSquares(matrix - factors.up.mm(factors.down))}};
}

} // namespace burnish
