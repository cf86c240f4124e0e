#pragma once

#include <cstdint>
#include <functional>

namespace burnish::cpu {

// A parallel for with dynamic scheduling on LibTorch's threads. `cycles` estimates the total cost: small jobs stay on
// this thread.
void runTasks(int64_t count, int64_t cycles, const std::function<void(int64_t task)>& run);

int64_t threadCount();
bool hasAvx512();

constexpr int64_t ceilDiv(int64_t whole, int64_t part) {
    return (whole + part - 1) / part;
}

constexpr int64_t roundUp(int64_t number, int64_t step) {
    return ceilDiv(number, step) * step;
}

// The size of each of the fewest equal parts that are no larger than `limit`, as a multiple of `step`.
constexpr int64_t balancedBlockSize(int64_t whole, int64_t limit, int64_t step) {
    return roundUp(ceilDiv(whole, ceilDiv(whole, limit)), step);
}

} // namespace burnish::cpu
