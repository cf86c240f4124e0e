#pragma once

#include "core/notice.h"
#include "formats/config_file.h"
#include "models/noise_schedule.h"
#include "recipe/recipe.h"

namespace burnish {

// The variance-preserving schedule of DDPM (Ho et al. 2020), as a pipeline's scheduler describes it.
class DiscreteSchedule final : public NoiseSchedule {
public:
    DiscreteSchedule(const ConfigFile& file, const ModelSettings& settings);

    Prediction prediction() const { return m_prediction; }
    // The scheduler's config, with the recipe's overrides.
    const ConfigFile& config() const { return m_config; }
    // Empty unless the recipe overrides the config.
    const std::optional<Notice>& warning() const { return m_warning; }

    double sampleTimestep(double uniform) const override;
    double timeSpan() const override { return static_cast<double>(length()); }
    NoiseLevel levelAt(double time) const override;
    at::Tensor target(const at::Tensor& clean, const at::Tensor& noise, NoiseLevel level) const override;
    Estimate estimate(const at::Tensor& prediction, const at::Tensor& noisy, NoiseLevel level) const override;
    double errorGain(NoiseLevel level) const override;
    SamplingPlan plan(const std::string& sampler, int64_t steps, Size size) const override;

private:
    struct SigmaPoint {
        double time = 0;
        double sigma = 0;
    };

    double sigmaAt(double time) const;
    std::vector<SigmaPoint> pointsAt(const std::vector<double>& times) const;
    std::vector<SigmaPoint> karrasPoints(double firstSigma, double lastSigma, int64_t steps) const;
    static std::vector<SamplingStep> stepsThrough(const std::vector<SigmaPoint>& points);
    static NoiseLevel levelOf(double sigma);

    int64_t length() const { return std::ssize(m_sigmas); }
    std::vector<double> spacedTimes(const std::string& spacing, int64_t steps) const;
    SamplingPlan planDdim(int64_t steps) const;
    SamplingPlan planDdpm(int64_t steps) const;
    SamplingPlan planEuler(int64_t steps, bool isKarras) const;
    SamplingPlan planAncestral(int64_t steps, bool isKarras) const;
    SamplingPlan planDpm(int64_t steps, bool isKarras) const;

    ConfigFile m_config;
    // Zero terminal SNR. The last sigma is then only very large, for the samplers that need it finite.
    bool m_hasZeroTerminalSnr;
    std::vector<double> m_sigmas; // noise / signal at each integer timestep.
    Prediction m_prediction;
    std::string m_spacing; // Empty when the config leaves it to the sampler.
    double m_offset;
    double m_clip;
    bool m_ddimEndsClean;
    bool m_largeVariance;
    std::optional<Notice> m_warning;
};

} // namespace burnish
