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
struct Kept {
    double wholeSquares = 0;
    double lostSquares = 0; // Squared norm of the residual.

    // The fraction of the norm that is retained.
    double share() const { return wholeSquares > 0 ? std::sqrt(std::max(0.0, 1 - lostSquares / wholeSquares)) : 1; }

    void add(const Kept& more) {
        wholeSquares += more.wholeSquares;
        lostSquares += more.lostSquares;
    }
};

struct Approximation {
    LowRankFactors factors; // The requested rank, or lower if that is already exact.
    Kept kept;
};

Approximation approximate(const LowRankFactors& matrix, int64_t rank);
// By randomised SVD, with a fixed seed. `kept` is still computed exactly.
Approximation approximate(const at::Tensor& matrix, int64_t rank);

double squaresOf(const at::Tensor& tensor);

} // namespace burnish
