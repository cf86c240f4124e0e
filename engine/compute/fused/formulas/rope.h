#pragma once

// RMSNorm, then RoPE. The matrices are [tokens, heads * width], and a row is one head of one token.
namespace burnish::formulas {

// Where the two values of a pair lie in a head. The layout is a constant, so that the loops vectorise.
template <bool isInterleaved>
struct RopePairs {
    int count;

    int first(int pair) const { return isInterleaved ? 2 * pair : pair; }
    int second(int pair) const { return isInterleaved ? 2 * pair + 1 : pair + count; }
};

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
    int isInterleaved;

    void operator()(Row row) const {
        if (isInterleaved != 0)
            rotate(row, RopePairs<true>{rope.width() / 2});
        else
            rotate(row, RopePairs<false>{rope.width() / 2});
    }

    template <class Pairs>
    void rotate(Row row, Pairs pairs) const {
        const Index position = rope.tokenOf(row) % rope.cosines.rows;
        row.each(pairs.count, [pairs, x = rope.headOf(rope.input, row), y = rope.headOf(output, row),
                               w = rope.weight[0], cos = rope.cosines[position], sin = rope.sines[position],
                               rstd = rope.rstdOf(row, epsilon)](int pair) {
            const float first = x[pairs.first(pair)] * rstd * w[pairs.first(pair)];
            const float second = x[pairs.second(pair)] * rstd * w[pairs.second(pair)];
            y.set(pairs.first(pair), first * cos[pair] - second * sin[pair]);
            y.set(pairs.second(pair), first * sin[pair] + second * cos[pair]);
        });
    }
};

template <class T>
struct RmsNormRopeBackward {
    RopeInputs<T> rope;
    In<T> gradient;
    Out<T> inputGradient;
    float epsilon;
    int isInterleaved;

    void operator()(Row row) const {
        if (isInterleaved != 0)
            rotateBack(row, RopePairs<true>{rope.width() / 2});
        else
            rotateBack(row, RopePairs<false>{rope.width() / 2});
    }

    template <class Pairs>
    void rotateBack(Row row, Pairs pairs) const {
        const Index position = rope.tokenOf(row) % rope.cosines.rows;
        const auto x = rope.headOf(rope.input, row);
        const auto dy = rope.headOf(gradient, row);
        const auto dx = rope.headOf(inputGradient, row);
        const auto w = rope.weight[0];
        const auto cos = rope.cosines[position];
        const auto sin = rope.sines[position];
        const auto first = [=](int pair) {
            return (dy[pairs.first(pair)] * cos[pair] + dy[pairs.second(pair)] * sin[pair]) * w[pairs.first(pair)];
        };
        const auto second = [=](int pair) {
            return (dy[pairs.second(pair)] * cos[pair] - dy[pairs.first(pair)] * sin[pair]) * w[pairs.second(pair)];
        };
        const float rstd = rope.rstdOf(row, epsilon);
        const float slope = row.mean(pairs.count, [=](int pair) {
            return first(pair) * x[pairs.first(pair)] + second(pair) * x[pairs.second(pair)];
        }) / 2 * rstd * rstd;
        row.each(pairs.count, [=](int pair) {
            dx.set(pairs.first(pair), rstd * (first(pair) - slope * x[pairs.first(pair)]));
            dx.set(pairs.second(pair), rstd * (second(pair) - slope * x[pairs.second(pair)]));
        });
    }
};

} // namespace burnish::formulas
