#include "nn/networks/unet.h"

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
    : m_config(config), m_time(weights / "time_embedding", config.levels.front().channels, config.timeWidth()),
      m_convIn(weights / "conv_in", config.inChannels, config.levels.front().channels),
      m_normOut(weights / "conv_norm_out", config.levels.front().channels, config.normConfig),
      m_convOut(weights / "conv_out", config.levels.front().channels, config.outChannels) {
    if (config.pooledWidth > 0)
        m_addEmbedding.emplace(weights / "add_embedding",
                               config.pooledWidth + UnetConfig::timeIdCount * config.cropEmbeddingWidth,
                               config.timeWidth());
    int64_t channels = config.levels.front().channels;
    std::vector<int64_t> skipChannels{channels};

    for (const UnetLevel& level : config.levels) {
        const Weights moduleWeights = weights / "down_blocks" / m_down.size();
        Block& block = m_down.emplace_back();
        for (int64_t stage = 0; stage < level.resnets; ++stage) {
            addStage(block, moduleWeights, channels, level, level.hasDownAttention);
            skipChannels.push_back(channels = level.channels);
        }
        if (m_down.size() < config.levels.size()) {
            block.resampler.emplace(moduleWeights / "downsamplers.0.conv", channels, channels,
                                    Kernel{.stride = 2, .padding = config.padsEvenly ? 1 : 0});
            skipChannels.push_back(channels);
        }
    }

    if (config.hasMiddle) {
        addStage(m_middle, weights / "mid_block", channels, config.levels.back(), config.hasMidAttention);
        addStage(m_middle, weights / "mid_block", channels, config.levels.back(), false);
    }

    for (auto level = config.levels.rbegin(); level != config.levels.rend(); ++level) {
        const Weights moduleWeights = weights / "up_blocks" / m_up.size();
        Block& block = m_up.emplace_back();
        for (int64_t stage = 0; stage <= level->resnets; ++stage) {
            addStage(block, moduleWeights, channels + pop(skipChannels), *level, level->hasUpAttention);
            channels = level->channels;
        }
        if (m_up.size() < config.levels.size())
            block.resampler.emplace(moduleWeights / "upsamplers.0.conv", channels, channels);
    }
}

void Unet::addStage(Block& block, const Weights& weights, int64_t in, const UnetLevel& level, bool hasAttention) const {
    const size_t index = block.stages.size();
    block.stages.push_back({Resnet((weights / "resnets" / index).asBlock(), in, level.channels, m_config.normConfig,
                                   m_config.timeWidth())});
    const Weights moduleWeights = weights / "attentions" / index;
    if (hasAttention && m_config.textWidth > 0)
        block.stages.back().transformer.emplace(moduleWeights, level.transformer);
    else if (hasAttention)
        block.stages.back().attention.emplace(moduleWeights.asBlock(), level.channels, level.transformer.heads,
                                              m_config.normConfig);
}

at::Tensor Unet::Stage::operator()(const at::Tensor& image, const at::Tensor& time, const at::Tensor& text) const {
    const at::Tensor hidden = runBlock(resnet, image, time);
    if (transformer)
        return (*transformer)(hidden, text);
    return attention ? runBlock(*attention, hidden) : hidden;
}

at::Tensor Unet::embed(const at::Tensor& times, const NamedTensors& conditioning) const {
    const auto sinusoids = [this](const at::Tensor& numbers, int64_t width) {
        return sinusoidalEmbedding(numbers, width, m_config.flipSinToCos, m_config.frequencyShift);
    };
    at::Tensor time = m_time(sinusoids(times, m_config.levels.front().channels));
    if (!m_addEmbedding)
        return time;
    return time +
           (*m_addEmbedding)(at::cat(
               {conditioning.at("pooled"), sinusoids(conditioning.at("frame"), m_config.cropEmbeddingWidth).flatten(1)},
               1));
}

at::Tensor Unet::operator()(const at::Tensor& latents, const at::Tensor& times,
                            const NamedTensors& conditioning) const {
    const at::Tensor time = embed(times, conditioning);
    const at::Tensor text = m_config.textWidth > 0 ? conditioning.at("text").to(time.scalar_type()) : at::Tensor();
    at::Tensor hidden = m_convIn(latents);
    std::vector<at::Tensor> skips{hidden};

    for (const Block& block : m_down) {
        for (const Stage& stage : block.stages)
            skips.push_back(hidden = stage(hidden, time, text));
        if (block.resampler)
            skips.push_back(hidden = (*block.resampler)(m_config.padsEvenly ? hidden : at::pad(hidden, {0, 1, 0, 1})));
    }
    for (const Stage& stage : m_middle.stages)
        hidden = stage(hidden, time, text);
    for (const Block& block : m_up) {
        for (const Stage& stage : block.stages)
            hidden = stage(at::cat({hidden, pop(skips)}, 1), time, text);
        if (block.resampler) // The next skip gives the size, which is not simply double when a side was odd.
            hidden = (*block.resampler)(upsampleNearest(hidden, skips.back().sizes().slice(2)));
    }
    return m_convOut(m_normOut(hidden, Activation::Silu));
}

} // namespace burnish
