#include "compute/cpu/simd.h"

namespace burnish::cpu {
namespace {

constexpr int64_t pixelsPerRun = 128;

// The offsets of one vector of channels: in the input, in a [batch, channels] and in the weight.
struct Offsets {
    int64_t value;
    int64_t imageChannel;
    int64_t channel;
};

class Layout {
public:
    explicit Layout(const GroupNormArgs& norm)
        : batch(norm.input.size(0)), pixels(norm.input.size(1)), channels(norm.input.size(2)),
          perGroup(channels / norm.groups), m_runs(ceilDiv(pixels, pixelsPerRun)) {}

    void forEach(const auto& visit) const {
        runTasks(batch * m_runs, batch * pixels * channels,
                 [&](int64_t task) { walk(task, [=](Offsets offset) { visit(offset); }); });
    }

    // `visit` returns two vectors. Returns the sums of each over the pixels, for each image and channel.
    std::vector<std::array<double, 2>> sumEach(const auto& visit) const {
        std::vector<float> partial(batch * m_runs * 2 * channels);
        runTasks(batch * m_runs, batch * pixels * channels, [&](int64_t task) {
            const Rows<float> sums{&partial[task * 2 * channels], channels};
            walk(task, [=](Offsets offset) {
                const auto [first, second] = visit(offset);
                store(sums[0] + offset.channel, load(sums[0] + offset.channel) + first);
                store(sums[1] + offset.channel, load(sums[1] + offset.channel) + second);
            });
        });
        std::vector<std::array<double, 2>> totals(batch * channels);
        for (int64_t row = 0; row < batch * m_runs * 2; ++row) {
            const int64_t start = row / 2 / m_runs * channels;
            for (int64_t channel = 0; channel < channels; ++channel)
                totals[start + channel][row % 2] += partial[row * channels + channel];
        }
        return totals;
    }

    double valuesPerGroup() const { return static_cast<double>(pixels * perGroup); }

    int64_t batch;
    int64_t pixels;
    int64_t channels;
    int64_t perGroup;

private:
    [[gnu::flatten]] void walk(int64_t task, auto visit) const {
        const int64_t width = channels;
        const int64_t image = task / m_runs;
        const int64_t first = image * pixels + task % m_runs * pixelsPerRun;
        const int64_t last = std::min(first + pixelsPerRun, (image + 1) * pixels);
        for (int64_t pixel = first; pixel < last; ++pixel)
            for (int64_t channel = 0; channel < width; channel += lanes)
                visit(Offsets{pixel * width + channel, image * width + channel, channel});
    }

    int64_t m_runs;
};

struct Reader {
    Reader(const GroupNormArgs& norm, const GroupNormStats& stats)
        : input(norm.input.const_data_ptr<float>()), weight(norm.weight.const_data_ptr<float>()),
          bias(norm.bias.const_data_ptr<float>()), means(stats.means.const_data_ptr<float>()),
          inverseStds(stats.inverseStds.const_data_ptr<float>()), appliesSilu(norm.appliesSilu) {}

    Vector standardised(Offsets at) const {
        return (load(input + at.value) - load(means + at.imageChannel)) * load(inverseStds + at.imageChannel);
    }

    Vector normed(Offsets at) const { return standardised(at) * load(weight + at.channel) + load(bias + at.channel); }

    const float* input;
    const float* weight;
    const float* bias;
    const float* means;
    const float* inverseStds;
    bool appliesSilu;
};

struct Pair {
    Vector first;
    Vector second;
};

Vector sigmoid(Vector x) {
    return 1 / (1 + fastExp(-x));
}

} // namespace

// The sums are shifted by each image's first pixel, to avoid cancellation in the variance when the mean is large.
GroupNormStats groupNormStats(const GroupNormArgs& norm) {
    const Layout layout(norm);
    const at::Tensor firstPixels = norm.input.select(1, 0).contiguous();
    const auto* input = norm.input.const_data_ptr<float>();
    const auto* firstPixel = firstPixels.const_data_ptr<float>();
    const auto sums = layout.sumEach([=](Offsets at) {
        const Vector distance = load(input + at.value) - load(firstPixel + at.imageChannel);
        return Pair{distance, distance * distance};
    });

    GroupNormStats stats{at::empty_like(firstPixels), at::empty_like(firstPixels)};
    const auto pixels = static_cast<double>(layout.pixels);
    for (int64_t first = 0; first < firstPixels.numel(); first += layout.perGroup) {
        double mean = 0;
        double variance = 0;
        for (int64_t index = first; index < first + layout.perGroup; ++index)
            mean += (sums[index][0] + pixels * firstPixel[index]) / layout.valuesPerGroup();
        for (int64_t index = first; index < first + layout.perGroup; ++index) {
            const double shift = firstPixel[index] - mean;
            variance += (sums[index][1] + shift * (2 * sums[index][0] + pixels * shift)) / layout.valuesPerGroup();
        }
        std::fill_n(stats.means.data_ptr<float>() + first, layout.perGroup, static_cast<float>(mean));
        // Propagate an overflow as NaN; a factor of 0 would hide it.
        const double factor = std::isfinite(variance) ? 1 / std::sqrt(variance + norm.epsilon) : NAN;
        std::fill_n(stats.inverseStds.data_ptr<float>() + first, layout.perGroup, static_cast<float>(factor));
    }
    return stats;
}

at::Tensor groupNormForward(const GroupNormArgs& norm, const GroupNormStats& stats) {
    const at::Tensor output = at::empty_like(norm.input);
    Layout(norm).forEach([reader = Reader(norm, stats), target = output.data_ptr<float>()](Offsets at) {
        const Vector normed = reader.normed(at);
        store(target + at.value, reader.appliesSilu ? normed * sigmoid(normed) : normed);
    });
    return output;
}

std::vector<at::Tensor> groupNormBackward(const GroupNormArgs& norm, const GroupNormStats& stats,
                                          const at::Tensor& gradient) {
    const Layout layout(norm);
    const Reader reader(norm, stats);
    const at::Tensor gradInput = at::empty_like(norm.input);
    auto* target = gradInput.data_ptr<float>();
    const auto sums = layout.sumEach([=, gradOutput = gradient.const_data_ptr<float>()](Offsets at) {
        Vector gradNormed = load(gradOutput + at.value);
        if (reader.appliesSilu) {
            const Vector normed = reader.normed(at);
            const Vector gate = sigmoid(normed);
            gradNormed *= gate * (1 + normed * (1 - gate));
        }
        store(target + at.value, gradNormed);
        return Pair{gradNormed, gradNormed * reader.standardised(at)};
    });

    // dx = rstd * (g - mean(g) - xhat * mean(g * xhat)) over each group, where g = dy * weight.
    const at::Tensor gradWeight = at::zeros({layout.channels}, at::kFloat);
    const at::Tensor gradBias = at::zeros({layout.channels}, at::kFloat);
    const std::array totals{gradBias.data_ptr<float>(), gradWeight.data_ptr<float>()};
    std::array parts{std::vector<float>(sums.size()), std::vector<float>(sums.size())};
    for (int64_t first = 0; first < std::ssize(sums); first += layout.perGroup) {
        const int64_t channel = first % layout.channels;
        for (size_t kind = 0; kind < 2; ++kind) {
            double part = 0;
            for (int64_t index = 0; index < layout.perGroup; ++index) {
                totals[kind][channel + index] += static_cast<float>(sums[first + index][kind]);
                part += sums[first + index][kind] * reader.weight[channel + index];
            }
            std::fill_n(&parts[kind][first], layout.perGroup, static_cast<float>(part / layout.valuesPerGroup()));
        }
    }
    layout.forEach([=, mean = parts[0].data(), projection = parts[1].data()](Offsets at) {
        const Vector centred = load(target + at.value) * load(reader.weight + at.channel) -
                               load(mean + at.imageChannel) -
                               reader.standardised(at) * load(projection + at.imageChannel);
        store(target + at.value, centred * load(reader.inverseStds + at.imageChannel));
    });
    return {gradInput, gradWeight, gradBias};
}

} // namespace burnish::cpu
