#pragma once

#include <ATen/core/Tensor.h>
#include <cmath>

// Low-rank approximation by truncated SVD, on the host and in fp32.
namespace burnish {

// The matrix up * down.
struct LowRankFactors {
    at::Tensor up;   // [rows, rank]
    at::Tensor down; // [rank, columns]
};

// How much of a matrix's squared Frobenius norm an approximation keeps.
struct RetainedNorm {
    double totalSquares = 0;
    double lostSquares = 0; // Squared norm of the residual.

    // The fraction of the norm that is retained.
    double share() const { return totalSquares > 0 ? std::sqrt(std::max(0.0, 1 - lostSquares / totalSquares)) : 1; }

    void add(const RetainedNorm& more) {
        totalSquares += more.totalSquares;
        lostSquares += more.lostSquares;
    }
};

struct Approximation {
    LowRankFactors factors; // The requested rank, or lower if that is already exact.
    RetainedNorm kept;
};

Approximation approximate(const LowRankFactors& matrix, int64_t rank);
// By randomised SVD, with a fixed seed. `kept` is still computed exactly.
Approximation approximate(const at::Tensor& matrix, int64_t rank);

double sumOfSquares(const at::Tensor& tensor);

} // namespace burnish
