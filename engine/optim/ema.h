#pragma once

#include "optim/parameter_bucket.h"

namespace burnish {

// An exponential moving average of the weights, in tensors of its own. Each warms up from its first update, with the
// decay min(decay, (1 + n) / (10 + n)) after n updates, as in diffusers' EMAModel.
class Ema {
public:
    using Updates = std::map<std::string, int64_t>;

    explicit Ema(double decay, at::Device device = at::kCPU, NamedTensors averages = {}, Updates updates = {})
        : m_decay(decay), m_device(device), m_averages(std::move(averages)), m_updates(std::move(updates)) {}

    // Starts the average of those that have none, and lays all out like these stacks, on their device.
    void reserve(std::span<const Stack> live);
    void moveTo(at::Device device);
    // With the stacks of the last reserve().
    void update(std::span<const Stack> live);
    // The average of each tensor, or its live value if it has none yet.
    NamedTensors averagesOf(NamedTensors live) const;
    Updates updatesOf(const NamedTensors& live) const;

private:
    double m_decay;
    at::Device m_device;
    NamedTensors m_averages;
    Updates m_updates;
    std::vector<at::Tensor> m_stacked; // Of which the averages are views. Empty until they are on `m_device`.
};

} // namespace burnish
