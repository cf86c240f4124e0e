#pragma once

#include <ATen/core/Tensor.h>
#include <string>
#include <vector>

namespace burnish {

// While it lives, records each layer that runs on this thread. That synchronises the device, so it is only for finding
// NaNs.
class NanTrace {
public:
    struct Visit {
        std::string layer;
        bool isFinite = true; // Its output is finite, and so is the sum of its squares.
    };

    NanTrace();
    ~NanTrace();
    NanTrace(const NanTrace&) = delete;
    NanTrace& operator=(const NanTrace&) = delete;

    const std::vector<Visit>& visits() const { return m_visits; }

    // Every layer's output passes through here.
    static at::Tensor record(const std::string& layer, at::Tensor output);

private:
    std::vector<Visit> m_visits;
};

} // namespace burnish
