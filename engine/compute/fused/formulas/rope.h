#pragma once

// RMSNorm, then interleaved RoPE. The matrices are [tokens, heads * width], and a row is one head of one token.
namespace burnish::formulas {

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

} // namespace burnish::formulas
