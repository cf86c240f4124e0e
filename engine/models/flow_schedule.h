#pragma once

#include "formats/config_file.h"
#include "models/noise_schedule.h"

namespace burnish {

// Rectified flow (Liu et al. 2022), as diffusers' FlowMatchEulerDiscreteScheduler describes it: a straight line from
// the image at time 0 to noise at time 1000. The denoiser predicts its direction, noise - image.
class FlowSchedule final : public NoiseSchedule {
public:
    // What a model's pipeline decides about sampling, and not its scheduler's config.
    struct Sampling {
        // With dynamic shifting, this replaces the config's line.
        double (*shiftFor)(double tokens, int64_t steps) = nullptr;
        // Before the shift, falling from 1, and without the final 0. Another number of steps is spread along them.
        std::vector<double> sigmas{1};
    };

    FlowSchedule(const ConfigFile& file, int64_t pixelsPerToken, Sampling sampling);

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
    double unshiftedSigma(int64_t stepsLeft, int64_t steps) const;

    int64_t m_pixelsPerToken; // Along one side.
    Sampling m_sampling;
    bool m_hasDynamicShift;
    double m_shift;
    double m_lastSigma; // Unless it is 0, sampling is stretched to take its last step from here.
    Anchor m_small;     // The shift's logarithm lies on the line through these two.
    Anchor m_large;
};

} // namespace burnish
