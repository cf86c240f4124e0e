#pragma once

// Group norm, with or without SiLU, on [pixels, channels]. It takes three kernels each way.
namespace burnish::formulas {

// A row is a strip of pixels: each channel's sum, and its sum of squared deviations.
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

} // namespace burnish::formulas
