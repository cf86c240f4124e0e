#pragma once

// To and from int8, fp8 and NF4, and from GGUF.
namespace burnish::formulas {

// It compares bits, so that a NaN wins.
template <class Value>
float absmax(Row row, int columns, Value value) {
    return floatOf(row.max(columns, [=](int i) { return bitsOf(value(i)) & 0x7FFFFFFFU; }));
}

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
        const float largest = absmax(row, input.columns, value);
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

// A row is a block with one absmax scale. `bounds` lie halfway between the 16 quantiles.
template <class T>
struct QuantiseNf4 {
    In<T> input;
    In<float> bounds;
    Out<unsigned char> codes;
    Out<float> scales;

    void operator()(Row row) const {
        const auto x = input[row.index];
        const float largest = absmax(row, input.columns, [=](int i) { return x[i]; });
        const float scale = largest < 1e-30F ? 1e-30F : largest;
        const auto codeOf = [=, bound = bounds[0]](int i) {
            int code = 0;
            for (int index = 0; index < 15; ++index)
                code += x[i] / scale > bound[index] ? 1 : 0;
            return code;
        };
        row.each(codes.columns, [=, bytes = codes[row.index].values](int i) {
            bytes[i] = static_cast<unsigned char>(16 * codeOf(2 * i) + codeOf(2 * i + 1));
        });
        row.each(1, [&](int) { scales[row.index].set(0, scale); });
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

// `type` is a GgmlType (formats/ggml_blocks.h).
template <class T>
struct DequantiseGgml {
    In<unsigned char> blocks;
    Out<T> output;
    int type;

    void operator()(Row row) const {
        const auto decode = [kind = static_cast<GgmlType>(type), bytes = blocks[row.index].values,
                             y = output[row.index]](int run, int first, int end) {
            ggml::decodeRun(kind, bytes, run, [=](auto valueAt) {
                for (int i = first; i < end; ++i)
                    y.set(run * ggml::runLength + i, valueAt(i));
            });
        };
        row.eachRun<ggml::runLength>(output.columns, decode);
    }
};

// clang-format off
template <class T> using QuantiseInt8 = Quantise<T, Int8>;
template <class T> using QuantiseFp8 = Quantise<T, Fp8>;
template <class T> using DequantiseInt8 = Dequantise<T, Int8>;
template <class T> using DequantiseFp8 = Dequantise<T, Fp8>;
template <class T> using DequantiseInt32 = Dequantise<T, int>;
template <class T> using DequantiseFp32 = Dequantise<T, float>;
// clang-format on

} // namespace burnish::formulas
