#pragma once

// The fused kernels, each written once: the C++ compiler vectorises it for the host, and NVRTC compiles it for a GPU.
// A formula's members are the matrices and then the numbers that launch() is given, and it is called once for each row.
// T is the type of the activations. operands.h must come first.
namespace burnish::formulas {

// Far out, expf takes a slow path.
inline float sigmoid(float x) {
    return 1 / (1 + expf(fabsf(x) > 80 ? copysignf(80, -x) : -x));
}

// A variance that has overflowed gives NaN, and not 0, which would hide the fault.
inline float inverseDeviation(float variance, float epsilon) {
    return 1 / sqrtf(variance + epsilon) + 0 * variance;
}

struct Silu {
    static float of(float x) { return x * sigmoid(x); }
    static float slope(float x) {
        const float gate = sigmoid(x);
        return gate * (1 + x * (1 - gate));
    }
};

struct Gelu {
    static float share(float x) { return 0.5F + 0.5F * erff(x * 0.70710678F); }
    static float of(float x) { return x * share(x); }
    static float slope(float x) { return share(x) + 0.39894228F * x * expf(x * x > 160 ? -80 : -0.5F * x * x); }
};

template <class T, class Activation>
struct Glu {
    In<T> gate, value;
    Out<T> output;

    void operator()(Row row) const {
        const auto g = gate[row.index];
        const auto v = value[row.index];
        const auto y = output[row.index];
        row.each(gate.columns, [=](int i) { y.set(i, Activation::of(g[i]) * v[i]); });
    }
};

template <class T, class Activation>
struct GluBackward {
    In<T> gate, value, gradient;
    Out<T> gateGradient, valueGradient;

    void operator()(Row row) const {
        const auto g = gate[row.index];
        const auto v = value[row.index];
        const auto dy = gradient[row.index];
        const auto dg = gateGradient[row.index];
        const auto dv = valueGradient[row.index];
        row.each(gate.columns, [=](int i) {
            const float activation = Activation::of(g[i]);
            const float slope = Activation::slope(g[i]);
            dg.set(i, dy[i] * v[i] * slope);
            dv.set(i, dy[i] * activation);
        });
    }
};

// `scale` and `shift` have one row, or one for each image. `stats` gets each token's mean and inverse deviation.
template <class T>
struct LayerNorm {
    In<T> input;
    In<float> scale, shift;
    Out<T> output;
    Out<float> stats;
    float scaleOffset, epsilon;

    void operator()(Row row) const {
        const Index image = row.index / (input.rows / scale.rows);
        const auto x = input[row.index];
        const auto w = scale[image];
        const auto b = shift[image];
        const auto y = output[row.index];
        const float mean = row.mean(input.columns, [=](int i) { return x[i]; });
        const float variance = row.mean(input.columns, [=](int i) { return (x[i] - mean) * (x[i] - mean); });
        const float rstd = inverseDeviation(variance, epsilon);
        row.each(input.columns,
                 [=, one = scaleOffset](int i) { y.set(i, (x[i] - mean) * rstd * (w[i] + one) + b[i]); });
        row.each(2, [=, kept = stats[row.index]](int i) { kept.set(i, i == 0 ? mean : rstd); });
    }
};

template <class T>
struct LayerNormBackward {
    In<T> input, gradient;
    In<float> scale, stats;
    Out<T> inputGradient;
    float scaleOffset;

    void operator()(Row row) const {
        const auto x = input[row.index];
        const auto dy = gradient[row.index];
        const auto w = scale[row.index / (input.rows / scale.rows)];
        const auto dx = inputGradient[row.index];
        const float mean = stats[row.index][0];
        const float rstd = stats[row.index][1];
        const auto normed = [=](int i) { return (x[i] - mean) * rstd; };
        const auto scaled = [=, one = scaleOffset](int i) { return dy[i] * (w[i] + one); };
        const float offset = row.mean(input.columns, scaled);
        const float slope = row.mean(input.columns, [=](int i) { return scaled(i) * normed(i); });
        row.each(input.columns, [=](int i) { dx.set(i, rstd * (scaled(i) - offset - slope * normed(i))); });
    }
};

// A row is a strip of tokens.
template <class T>
struct LayerNormSums {
    In<T> input, gradient;
    In<float> stats;
    Out<float> scaleGradient, shiftGradient;
    Strips strips;

    void operator()(Row row) const {
        const Index first = strips.firstRowOf(row.index);
        const int tokens = strips.lengthAt(row.index);
        row.sumColumns(tokens, input.columns, scaleGradient[row.index].values, [&](int token) {
            return [x = input[first + token], dy = gradient[first + token], mean = stats[first + token][0],
                    rstd = stats[first + token][1]](int i) { return dy[i] * (x[i] - mean) * rstd; };
        });
        row.sumColumns(tokens, input.columns, shiftGradient[row.index].values,
                       [&](int token) { return [dy = gradient[first + token]](int i) { return dy[i]; }; });
    }
};

// Group norm works on [pixels, channels], in three kernels each way. First, a row is a strip of pixels: each channel's
// sum, and its sum of squared deviations.
template <class T>
struct GroupNormSums {
    In<T> input;
    Out<float> sums, squares;
    Strips strips;

    void operator()(Row row) const {
        const Index first = strips.firstRowOf(row.index);
        const int pixels = strips.lengthAt(row.index);
        const auto sum = sums[row.index];
        row.sumColumns(pixels, input.columns, sum.values,
                       [&](int pixel) { return [x = input[first + pixel]](int i) { return x[i]; }; });
        row.sumColumns(pixels, input.columns, squares[row.index].values, [&](int pixel) {
            return [=, x = input[first + pixel], share = 1 / static_cast<float>(pixels)](int i) {
                return (x[i] - sum[i] * share) * (x[i] - sum[i] * share);
            };
        });
    }
};

// One group of one image, as a range of the [strips, channels] that the first kernel gives.
struct GroupOfStrips {
    GroupOfStrips(Row row, int allChannels, int groups, Strips strips)
        : image(row.index / groups), firstStrip(image * strips.perImage()), channels(allChannels / groups),
          firstChannel(static_cast<int>(row.index % groups) * channels), cells(strips.perImage() * channels),
          values(static_cast<float>(strips.rowsPerImage) * static_cast<float>(channels)) {}

    int channelOf(int cell) const { return firstChannel + cell % channels; }
    float at(In<float> matrix, int cell) const { return matrix[firstStrip + cell / channels][channelOf(cell)]; }
    void fill(Row row, Out<float> byChannel, float value) const {
        row.each(channels, [&](int i) { byChannel[image].set(firstChannel + i, value); });
    }

    Index image, firstStrip;
    int channels, firstChannel, cells;
    float values;
};

// The strips are combined as by Chan et al. 1979.
template <class T>
struct GroupNormStats {
    In<float> sums, squares;
    Out<float> means, rstds;
    Strips strips;
    int groups;
    float epsilon;

    void operator()(Row row) const {
        const GroupOfStrips group(row, sums.columns, groups, strips);
        const float mean = row.sum(group.cells, [&](int cell) { return group.at(sums, cell); }) / group.values;
        const float spread = row.sum(group.cells, [&](int cell) {
            const auto pixels = static_cast<float>(strips.lengthOf(cell / group.channels));
            const float deviation = group.at(sums, cell) / pixels - mean;
            return group.at(squares, cell) + pixels * deviation * deviation;
        });
        group.fill(row, means, mean);
        group.fill(row, rstds, inverseDeviation(spread / group.values, epsilon));
    }
};

// What the kernels over pixels share.
template <class T>
struct GroupNormInputs {
    In<T> input;
    In<float> means, rstds, weight, bias;

    Index imageOf(Index pixel) const { return pixel / (input.rows / means.rows); }
    auto normedAt(Index pixel) const {
        return [x = input[pixel], mean = means[imageOf(pixel)], rstd = rstds[imageOf(pixel)]](int i) {
            return (x[i] - mean[i]) * rstd[i];
        };
    }
    auto affineAt(Index pixel) const {
        return [normed = normedAt(pixel), w = weight[0], b = bias[0]](int i) { return normed(i) * w[i] + b[i]; };
    }
};

template <class T>
struct GroupNorm {
    GroupNormInputs<T> norm;
    Out<T> output;
    int appliesSilu;

    void operator()(Row row) const {
        const auto affine = norm.affineAt(row.index);
        const auto y = output[row.index];
        if (appliesSilu != 0)
            row.each(output.columns, [=](int i) { y.set(i, Silu::of(affine(i))); });
        else
            row.each(output.columns, [=](int i) { y.set(i, affine(i)); });
    }
};

// `beforeSilu` gets the gradient at that point, and the last kernel changes it in place.
template <class T>
struct GroupNormBackwardSums {
    GroupNormInputs<T> norm;
    In<T> gradient;
    Out<T> beforeSilu;
    Out<float> weightGradient, biasGradient;
    Strips strips;
    int appliesSilu;

    void operator()(Row row) const {
        const Index first = strips.firstRowOf(row.index);
        const int pixels = strips.lengthAt(row.index);
        for (Index pixel = first; pixel < first + pixels; ++pixel) {
            const auto affine = norm.affineAt(pixel);
            const auto dy = gradient[pixel];
            const auto dz = beforeSilu[pixel];
            if (appliesSilu != 0)
                row.each(gradient.columns, [=](int i) { dz.set(i, dy[i] * Silu::slope(affine(i))); });
            else
                row.each(gradient.columns, [=](int i) { dz.set(i, dy[i]); });
        }
        row.sumColumns(pixels, gradient.columns, weightGradient[row.index].values, [&](int pixel) {
            return [normed = norm.normedAt(first + pixel), dz = beforeSilu[first + pixel]](int i) {
                return dz[i] * normed(i);
            };
        });
        row.sumColumns(pixels, gradient.columns, biasGradient[row.index].values,
                       [&](int pixel) { return [dz = beforeSilu[first + pixel]](int i) { return dz[i]; }; });
    }
};

template <class T>
struct GroupNormBackwardStats {
    In<float> weightGradient, biasGradient, weight;
    Out<float> slopes, offsets;
    Strips strips;
    int groups;

    void operator()(Row row) const {
        const GroupOfStrips group(row, weight.columns, groups, strips);
        const auto weightedMean = [&](In<float> sums) {
            return row.sum(group.cells, [&](int cell) {
                return group.at(sums, cell) * weight[0][group.channelOf(cell)];
            }) / group.values;
        };
        group.fill(row, slopes, weightedMean(weightGradient));
        group.fill(row, offsets, weightedMean(biasGradient));
    }
};

template <class T>
struct GroupNormBackward {
    GroupNormInputs<T> norm;
    In<float> slopes, offsets;
    Out<T> gradient;

    void operator()(Row row) const {
        const Index image = norm.imageOf(row.index);
        row.each(gradient.columns, [normed = norm.normedAt(row.index), w = norm.weight[0], rstd = norm.rstds[image],
                                    slope = slopes[image], offset = offsets[image], dx = gradient[row.index]](int i) {
            dx.set(i, rstd[i] * (dx[i] * w[i] - offset[i] - slope[i] * normed(i)));
        });
    }
};

// RMSNorm, then interleaved RoPE. The matrices are [tokens, heads * width], and a row is one head of one token.
template <class T>
struct RopeInputs {
    In<T> input;
    In<float> weight, cosines, sines;

    int width() const { return weight.columns; }
    Index tokenOf(Row row) const { return row.index / (input.columns / width()); }
    template <class Tokens>
    auto headOf(Tokens tokens, Row row) const {
        auto head = tokens[tokenOf(row)];
        head.values += row.index % (input.columns / width()) * width();
        return head;
    }
    float rstdOf(Row row, float epsilon) const {
        return inverseDeviation(row.mean(width(), [x = headOf(input, row)](int i) { return x[i] * x[i]; }), epsilon);
    }
};

template <class T>
struct RmsNormRope {
    RopeInputs<T> rope;
    Out<T> output;
    float epsilon;

    void operator()(Row row) const {
        const Index position = rope.tokenOf(row) % rope.cosines.rows;
        row.each(rope.width() / 2, [x = rope.headOf(rope.input, row), y = rope.headOf(output, row), w = rope.weight[0],
                                    cos = rope.cosines[position], sin = rope.sines[position],
                                    rstd = rope.rstdOf(row, epsilon)](int pair) {
            const float even = x[2 * pair] * rstd * w[2 * pair];
            const float odd = x[2 * pair + 1] * rstd * w[2 * pair + 1];
            y.set(2 * pair, even * cos[pair] - odd * sin[pair]);
            y.set(2 * pair + 1, even * sin[pair] + odd * cos[pair]);
        });
    }
};

template <class T>
struct RmsNormRopeBackward {
    RopeInputs<T> rope;
    In<T> gradient;
    Out<T> inputGradient;
    float epsilon;

    void operator()(Row row) const {
        const Index position = rope.tokenOf(row) % rope.cosines.rows;
        const auto x = rope.headOf(rope.input, row);
        const auto dy = rope.headOf(gradient, row);
        const auto dx = rope.headOf(inputGradient, row);
        const auto w = rope.weight[0];
        const auto cos = rope.cosines[position];
        const auto sin = rope.sines[position];
        const auto even = [=](int pair) {
            return (dy[2 * pair] * cos[pair] + dy[2 * pair + 1] * sin[pair]) * w[2 * pair];
        };
        const auto odd = [=](int pair) {
            return (dy[2 * pair + 1] * cos[pair] - dy[2 * pair] * sin[pair]) * w[2 * pair + 1];
        };
        const int pairs = rope.width() / 2;
        const float rstd = rope.rstdOf(row, epsilon);
        const float slope = row.mean(pairs, [=](int pair) {
            return even(pair) * x[2 * pair] + odd(pair) * x[2 * pair + 1];
        }) / 2 * rstd * rstd;
        row.each(pairs, [=](int pair) {
            dx.set(2 * pair, rstd * (even(pair) - slope * x[2 * pair]));
            dx.set(2 * pair + 1, rstd * (odd(pair) - slope * x[2 * pair + 1]));
        });
    }
};

// To codes of 8 bits with an absmax scale for each row, after any `columnScales`. A NaN or an infinity shows in the
// scale.
template <class T, class Code>
struct Quantise {
    In<T> input;
    In<float> columnScales;
    Out<Code> codes;
    Out<float> scales;
    float largestCode;

    void operator()(Row row) const {
        const auto value = [x = input[row.index], factors = columnScales[0]](int i) {
            return x[i] * factors.orElse(i, 1);
        };
        const float largest = floatOf(row.max(input.columns, [=](int i) { return bitsOf(value(i)) & 0x7FFFFFFFU; }));
        const float scale = largest < 1e-28F ? 1e-30F : largest / largestCode;
        row.each(input.columns,
                 [=, code = codes[row.index], inverse = 1 / scale](int i) { code.set(i, value(i) * inverse); });
        row.each(1, [&](int) { scales[row.index].set(0, scale); });
    }
};

// From codes, or from the sums of their products. `columnScales` and `addend` may be undefined, and the addend may be
// one row for all.
template <class T, class Code>
struct Dequantise {
    In<Code> codes;
    In<float> scales, columnScales;
    In<T> addend;
    Out<T> output;

    void operator()(Row row) const {
        row.each(codes.columns, [code = codes[row.index], scale = scales[row.index][0], factors = columnScales[0],
                                 b = addend[addend.rows > 1 ? row.index : 0], y = output[row.index]](int i) {
            y.set(i, code[i] * scale * factors.orElse(i, 1) + b.orElse(i, 0));
        });
    }
};

// A byte holds two indices of `quantiles`, and each 32 bytes share a scale.
template <class T>
struct DequantiseNf4 {
    In<unsigned char> codes;
    In<float> scales, quantiles;
    Out<T> output;

    void operator()(Row row) const {
        row.each(codes.columns, [bytes = codes[row.index].values, scale = scales[row.index], quantile = quantiles[0],
                                 y = output[row.index]](int i) {
            const int byte = load(bytes + i);
            y.set(2 * i, quantile[byte / 16] * scale[i / 32]);
            y.set(2 * i + 1, quantile[byte % 16] * scale[i / 32]);
        });
    }
};

// clang-format off
template <class T> using Geglu = Glu<T, Gelu>;
template <class T> using GegluBackward = GluBackward<T, Gelu>;
template <class T> using Swiglu = Glu<T, Silu>;
template <class T> using SwigluBackward = GluBackward<T, Silu>;
template <class T> using QuantiseInt8 = Quantise<T, Int8>;
template <class T> using QuantiseFp8 = Quantise<T, Fp8>;
template <class T> using DequantiseInt8 = Dequantise<T, Int8>;
template <class T> using DequantiseFp8 = Dequantise<T, Fp8>;
template <class T> using DequantiseInt32 = Dequantise<T, int>;
template <class T> using DequantiseFp32 = Dequantise<T, float>;
// clang-format on

} // namespace burnish::formulas
