#pragma once

#include "formats/config_file.h"
#include "models/noise_schedule.h"

namespace burnish {

// Rectified flow (Liu et al. 2022), as diffusers' FlowMatchEulerDiscreteScheduler describes it: a straight line from
// the image at time 0 to noise at time 1000. The denoiser predicts its direction, noise - image.
class FlowSchedule final : public NoiseSchedule {
public:
    // With dynamic shifting, sampling takes the shift from the config, or from the curve that FLUX.2's
    // makers fitted to the size and the number of steps.
    enum class SamplingShift : std::uint8_t { Configured, Fitted };

    FlowSchedule(const ConfigFile& file, int64_t pixelsPerToken, SamplingShift samplingShift);

    double sampleTimestep(double uniform) const override;
    double timeSpan() const override { return 1000; }
    double shiftAt(Size size) const override;
    NoiseLevel levelAt(double time) const override;
    at::Tensor target(const at::Tensor& clean, const at::Tensor& noise, NoiseLevel level) const override;
    Estimate estimate(const at::Tensor& prediction, const at::Tensor& noisy, NoiseLevel level) const override;
    double errorGain(NoiseLevel level) const override { return 1 / (level.noise * level.noise); }
    SamplingPlan plan(const std::string& sampler, int64_t steps, Size size) const override;

private:
    struct Anchor {
        double tokens;
        double logShift;
    };

    double tokensOf(Size size) const;

    int64_t m_pixelsPerToken; // Along one side.
    SamplingShift m_samplingShift;
    bool m_hasDynamicShift;
    double m_shift;
    Anchor m_small; // The shift's logarithm lies on the line through these two.
    Anchor m_large;
};

} // namespace burnish
