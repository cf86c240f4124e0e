#pragma once

#include <cstdint>
#include <functional>

namespace burnish::cpu {

// Runs each task on whichever of LibTorch's threads is free. `cycles` is a guess at the cost of them all: what is not
// worth waking a thread for stays on this one.
void runTasks(int64_t count, int64_t cycles, const std::function<void(int64_t task)>& run);

int64_t threadCount();
bool hasAvx512();

constexpr int64_t partsOf(int64_t whole, int64_t part) {
    return (whole + part - 1) / part;
}

constexpr int64_t roundedUp(int64_t number, int64_t step) {
    return partsOf(number, step) * step;
}

// The size of each of the fewest equal parts that are no larger than `most`, as a multiple of `step`.
constexpr int64_t evenPart(int64_t whole, int64_t most, int64_t step) {
    return roundedUp(partsOf(whole, partsOf(whole, most)), step);
}

} // namespace burnish::cpu
