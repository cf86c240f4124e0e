#include "models/networks/unet.h"

namespace burnish {
namespace {

template <class T>
T pop(std::vector<T>& stack) {
    T top = std::move(stack.back());
    stack.pop_back();
    return top;
}

} // namespace

Unet::Unet(const Weights& weights, const UnetConfig& config)
    : m_config(config),
      m_time1(weights / "time_embedding.linear_1", config.levels.front().channels, config.timeWidth()),
      m_time2(weights / "time_embedding.linear_2", config.timeWidth(), config.timeWidth()),
      m_convIn(weights / "conv_in", config.inChannels, config.levels.front().channels),
      m_normOut(weights / "conv_norm_out", config.levels.front().channels, config.grouping),
      m_convOut(weights / "conv_out", config.levels.front().channels, config.outChannels) {
    int64_t channels = config.levels.front().channels;
    std::vector<int64_t> skipChannels{channels};

    for (const UnetLevel& level : config.levels) {
        const Weights place = weights / "down_blocks" / m_down.size();
        Block& block = m_down.emplace_back();
        for (int64_t stage = 0; stage < level.resnets; ++stage) {
            addStage(block, place, channels, level, level.attendsDown);
            skipChannels.push_back(channels = level.channels);
        }
        if (m_down.size() < config.levels.size()) {
            block.resampler.emplace(place / "downsamplers.0.conv", channels, channels, Kernel{.stride = 2});
            skipChannels.push_back(channels);
        }
    }

    if (config.hasMiddle) {
        addStage(m_middle, weights / "mid_block", channels, config.levels.back(), true);
        addStage(m_middle, weights / "mid_block", channels, config.levels.back(), false);
    }

    for (auto level = config.levels.rbegin(); level != config.levels.rend(); ++level) {
        const Weights place = weights / "up_blocks" / m_up.size();
        Block& block = m_up.emplace_back();
        for (int64_t stage = 0; stage <= level->resnets; ++stage) {
            addStage(block, place, channels + pop(skipChannels), *level, level->attendsUp);
            channels = level->channels;
        }
        if (m_up.size() < config.levels.size())
            block.resampler.emplace(place / "upsamplers.0.conv", channels, channels);
    }
}

void Unet::addStage(Block& block, const Weights& weights, int64_t in, const UnetLevel& level, bool attends) const {
    const size_t index = block.stages.size();
    block.stages.push_back(
        {Resnet(weights / "resnets" / index, in, level.channels, m_config.grouping, m_config.timeWidth())});
    if (attends)
        block.stages.back().attention.emplace(weights / "attentions" / index, level.transformer);
}

at::Tensor Unet::Stage::operator()(const at::Tensor& image, const at::Tensor& time, const at::Tensor& text) const {
    const at::Tensor hidden = runBlock(resnet, image, time);
    return attention ? (*attention)(hidden, text) : hidden;
}

at::Tensor Unet::embedTimes(const at::Tensor& times) const {
    const int64_t half = m_config.levels.front().channels / 2;
    const at::Tensor exponents = -std::log(10000.0) * at::arange(half, times.options());
    const at::Tensor angles =
        times.unsqueeze(1) * at::exp(exponents / (static_cast<double>(half) - m_config.frequencyShift));
    const at::Tensor waves =
        m_config.cosinesFirst ? at::cat({angles.cos(), angles.sin()}, 1) : at::cat({angles.sin(), angles.cos()}, 1);
    return m_time2(at::silu(m_time1(waves)));
}

at::Tensor Unet::operator()(const at::Tensor& latents, const at::Tensor& times, const at::Tensor& text) const {
    const at::Tensor time = embedTimes(times);
    at::Tensor hidden = m_convIn(latents);
    std::vector<at::Tensor> skips{hidden};

    for (const Block& block : m_down) {
        for (const Stage& stage : block.stages)
            skips.push_back(hidden = stage(hidden, time, text));
        if (block.resampler)
            skips.push_back(hidden = (*block.resampler)(hidden));
    }
    for (const Stage& stage : m_middle.stages)
        hidden = stage(hidden, time, text);
    for (const Block& block : m_up) {
        for (const Stage& stage : block.stages)
            hidden = stage(at::cat({hidden, pop(skips)}, 1), time, text);
        if (block.resampler) // The next skip gives the size, which is not simply double when a side was odd.
            hidden = (*block.resampler)(at::upsample_nearest2d(hidden, skips.back().sizes().slice(2)));
    }
    return m_convOut(at::silu(m_normOut(hidden)));
}

} // namespace burnish
