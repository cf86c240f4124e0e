#pragma once

// Layer norm with a weight and a bias, or with adaLN's scale and shift. Without the mean, it is RMSNorm.
namespace burnish::formulas {

// `scale` and `shift` have one row, or one for each image. `stats` gets each token's mean and inverse deviation.
template <class T>
struct LayerNorm {
    In<T> input;
    In<float> scale, shift;
    Out<T> output;
    Out<float> stats;
    float scaleOffset, epsilon;
    int subtractsMean;

    void operator()(Row row) const {
        const Index image = row.index / (input.rows / scale.rows);
        const auto x = input[row.index];
        const auto w = scale[image];
        const auto b = shift[image];
        const auto y = output[row.index];
        const float mean = subtractsMean != 0 ? row.mean(input.columns, [=](int i) { return x[i]; }) : 0;
        const float variance = row.mean(input.columns, [=](int i) { return (x[i] - mean) * (x[i] - mean); });
        const float rstd = inverseDeviation(variance, epsilon);
        row.each(input.columns,
                 [=, one = scaleOffset](int i) { y.set(i, (x[i] - mean) * rstd * (w[i] + one) + b.orElse(i, 0)); });
        row.each(2, [=, kept = stats[row.index]](int i) { kept.set(i, i == 0 ? mean : rstd); });
    }
};

template <class T>
struct LayerNormBackward {
    In<T> input, gradient;
    In<float> scale, stats;
    Out<T> inputGradient;
    float scaleOffset;
    int subtractsMean;

    void operator()(Row row) const {
        const auto x = input[row.index];
        const auto dy = gradient[row.index];
        const auto w = scale[row.index / (input.rows / scale.rows)];
        const auto dx = inputGradient[row.index];
        const float mean = stats[row.index][0];
        const float rstd = stats[row.index][1];
        const auto normed = [=](int i) { return (x[i] - mean) * rstd; };
        const auto scaled = [=, one = scaleOffset](int i) { return dy[i] * (w[i] + one); };
        const float offset = subtractsMean != 0 ? row.mean(input.columns, scaled) : 0;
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

} // namespace burnish::formulas
