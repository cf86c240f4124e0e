#include "compute/cpu/vectors.h"

namespace burnish::cpu {
namespace {

constexpr int64_t pixelsPerRun = 128;

// Where one vector of channels lies: in the input, in a [batch, channels] and in the weight.
struct Place {
    int64_t value;
    int64_t ofImage;
    int64_t channel;
};

class Layout {
public:
    explicit Layout(const Norm& norm)
        : batch(norm.input.size(0)), pixels(norm.input.size(1)), channels(norm.input.size(2)),
          perGroup(channels / norm.groups), m_runs(partsOf(pixels, pixelsPerRun)) {}

    void forEach(const auto& visit) const {
        runTasks(batch * m_runs, batch * pixels * channels,
                 [&](int64_t task) { walk(task, [=](Place place) { visit(place); }); });
    }

    // `visit` returns two vectors. Returns the sums of each over the pixels, for each image and channel.
    std::vector<std::array<double, 2>> sumEach(const auto& visit) const {
        std::vector<float> partial(batch * m_runs * 2 * channels);
        runTasks(batch * m_runs, batch * pixels * channels, [&](int64_t task) {
            const Rows<float> sums{&partial[task * 2 * channels], channels};
            walk(task, [=](Place place) {
                const auto [first, second] = visit(place);
                store(sums[0] + place.channel, load(sums[0] + place.channel) + first);
                store(sums[1] + place.channel, load(sums[1] + place.channel) + second);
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
                visit(Place{pixel * width + channel, image * width + channel, channel});
    }

    int64_t m_runs;
};

struct Reader {
    Reader(const Norm& norm, const Moments& moments)
        : input(norm.input.const_data_ptr<float>()), weight(norm.weight.const_data_ptr<float>()),
          bias(norm.bias.const_data_ptr<float>()), means(moments.means.const_data_ptr<float>()),
          inverseDeviations(moments.inverseDeviations.const_data_ptr<float>()), activates(norm.activates) {}

    Vector standardised(Place at) const {
        return (load(input + at.value) - load(means + at.ofImage)) * load(inverseDeviations + at.ofImage);
    }

    Vector normed(Place at) const { return standardised(at) * load(weight + at.channel) + load(bias + at.channel); }

    const float* input;
    const float* weight;
    const float* bias;
    const float* means;
    const float* inverseDeviations;
    bool activates;
};

struct Pair {
    Vector first;
    Vector second;
};

Vector sigmoid(Vector x) {
    return 1 / (1 + eToThe(-x));
}

} // namespace

// The sums are of distances from an image's first pixel, so that a large mean does not swallow the variance.
Moments momentsOf(const Norm& norm) {
    const Layout layout(norm);
    const at::Tensor corners = norm.input.select(1, 0).contiguous();
    const auto* input = norm.input.const_data_ptr<float>();
    const auto* corner = corners.const_data_ptr<float>();
    const auto sums = layout.sumEach([=](Place at) {
        const Vector distance = load(input + at.value) - load(corner + at.ofImage);
        return Pair{distance, distance * distance};
    });

    Moments moments{at::empty_like(corners), at::empty_like(corners)};
    const auto pixels = static_cast<double>(layout.pixels);
    for (int64_t first = 0; first < corners.numel(); first += layout.perGroup) {
        double mean = 0;
        double variance = 0;
        for (int64_t index = first; index < first + layout.perGroup; ++index)
            mean += (sums[index][0] + pixels * corner[index]) / layout.valuesPerGroup();
        for (int64_t index = first; index < first + layout.perGroup; ++index) {
            const double shift = corner[index] - mean;
            variance += (sums[index][1] + shift * (2 * sums[index][0] + pixels * shift)) / layout.valuesPerGroup();
        }
        std::fill_n(moments.means.data_ptr<float>() + first, layout.perGroup, static_cast<float>(mean));
        // After an overflow, a factor of 0 would hide the fault.
        const double factor = std::isfinite(variance) ? 1 / std::sqrt(variance + norm.epsilon) : NAN;
        std::fill_n(moments.inverseDeviations.data_ptr<float>() + first, layout.perGroup, static_cast<float>(factor));
    }
    return moments;
}

at::Tensor normalise(const Norm& norm, const Moments& moments) {
    const at::Tensor output = at::empty_like(norm.input);
    Layout(norm).forEach([reader = Reader(norm, moments), target = output.data_ptr<float>()](Place at) {
        const Vector normed = reader.normed(at);
        store(target + at.value, reader.activates ? normed * sigmoid(normed) : normed);
    });
    return output;
}

std::vector<at::Tensor> normaliseBack(const Norm& norm, const Moments& moments, const at::Tensor& gradient) {
    const Layout layout(norm);
    const Reader reader(norm, moments);
    const at::Tensor toInput = at::empty_like(norm.input);
    auto* target = toInput.data_ptr<float>();
    const auto sums = layout.sumEach([=, incoming = gradient.const_data_ptr<float>()](Place at) {
        Vector toNormed = load(incoming + at.value);
        if (reader.activates) {
            const Vector normed = reader.normed(at);
            const Vector gate = sigmoid(normed);
            toNormed *= gate * (1 + normed * (1 - gate));
        }
        store(target + at.value, toNormed);
        return Pair{toNormed, toNormed * reader.standardised(at)};
    });

    // A group loses the mean of its gradient, and the part that lies along its own values.
    const at::Tensor toWeight = at::zeros({layout.channels}, at::kFloat);
    const at::Tensor toBias = at::zeros({layout.channels}, at::kFloat);
    const std::array totals{toBias.data_ptr<float>(), toWeight.data_ptr<float>()};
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
    layout.forEach([=, mean = parts[0].data(), along = parts[1].data()](Place at) {
        const Vector kept = load(target + at.value) * load(reader.weight + at.channel) - load(mean + at.ofImage) -
                            reader.standardised(at) * load(along + at.ofImage);
        store(target + at.value, kept * load(reader.inverseDeviations + at.ofImage));
    });
    return {toInput, toWeight, toBias};
}

} // namespace burnish::cpu
