#pragma once

#include "core/image.h"

#include <ATen/core/Tensor.h>
#include <string>
#include <vector>

namespace burnish {

// A noisy latent is signal * clean + noise * (standard normal noise).
struct NoiseLevel {
    double signal = 1;
    double noise = 0;

    double signalToNoise() const { return signal * signal / (noise * noise); }

    at::Tensor mix(const at::Tensor& clean, const at::Tensor& normal) const {
        return clean.mul(signal).add(normal, noise);
    }
};

// The clean latents (x0) and the noise that a prediction implies.
struct Estimate {
    at::Tensor clean;
    at::Tensor noise;
};

struct SamplingStep {
    double time = 0; // The timestep that the denoiser gets.
    NoiseLevel from;
    NoiseLevel to;
    double freshNoise = 0;    // The standard deviation of the noise added after the step.
    double extrapolation = 0; // The clean estimate is extrapolated by this share of its change since the last step.
};

struct SamplingPlan {
    double initialNoiseScale = 1; // Scales the initial noise.
    double clip = 0;              // Bounds each estimate of the clean image, unless it is 0.
    bool keepsNoise = true;       // If false, the noise is derived again from the clipped x0.
    std::vector<SamplingStep> steps;
};

// The timestep shift (Esser et al. 2024, equation 23), for a sigma from 0 (clean) to 1 (noise).
inline double shiftTimestep(double sigma, double shift) {
    return shift * sigma / (1 + (shift - 1) * sigma);
}

// How a family adds noise, what its denoiser predicts, and its samplers.
class NoiseSchedule {
public:
    virtual ~NoiseSchedule() = default;

    // A training time, from a uniform number in [0, 1).
    virtual double sampleTimestep(double uniform) const = 0;
    virtual double timeSpan() const = 0; // The exclusive upper bound of timesteps.
    // The timestep shift for an image of this size, where the recipe has `auto`.
    virtual double shiftAt(Size /*size*/) const { return 1; }
    virtual NoiseLevel levelAt(double time) const = 0;
    virtual at::Tensor target(const at::Tensor& clean, const at::Tensor& noise, NoiseLevel level) const = 0;
    virtual Estimate estimate(const at::Tensor& prediction, const at::Tensor& noisy, NoiseLevel level) const = 0;
    // A prediction's squared error, over that of the clean latents that it implies.
    virtual double errorGain(NoiseLevel level) const = 0;
    // Refuses a sampler that does not suit the family, and names those that do.
    virtual SamplingPlan plan(const std::string& sampler, int64_t steps, Size size) const = 0;
};

} // namespace burnish
