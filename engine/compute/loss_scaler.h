#pragma once

#include <cstdint>

namespace burnish {

// Multiplies the loss so that small gradients survive fp16 (Micikevicius et al. 2018), by the rule and with the
// defaults of PyTorch's GradScaler.
struct LossScaler {
    static constexpr int64_t growthInterval = 2000;

    double scale = 65536;
    int64_t goodSteps = 0; // Since the scale last changed.

    bool canShrink() const { return scale > 1; }

    void record(bool overflowed) {
        if (overflowed)
            *this = {scale / 2, 0};
        else if (++goodSteps == growthInterval)
            *this = {scale * 2, 0};
    }

    bool operator==(const LossScaler&) const = default;
};

} // namespace burnish
