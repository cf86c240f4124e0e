#pragma once

// ggml's block formats, in which GGUF files hold quantised tensors. This is also compiled for a GPU, with the fused
// kernels' formulas, so it includes nothing. ggml's own library would serve only the host, and Debian 12 lacks it.
namespace burnish {

// By their numbers in a file.
enum class GgmlType : unsigned char {
    Q40 = 2,
    Q41 = 3,
    Q50 = 6,
    Q51 = 7,
    Q80 = 8,
    Q2K = 10,
    Q3K = 11,
    Q4K = 12,
    Q5K = 13,
    Q6K = 14,
    Iq4Nl = 20,
    Iq4Xs = 23,
};

namespace ggml {

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result,misc-misplaced-const): offsets within a block.

using Bytes = const unsigned char*;

// In every type, this many neighbouring values share a scale, and their codes lie in neighbouring bytes.
constexpr int runLength = 16;

struct BlockSize {
    int values;
    int bytes;
};

constexpr BlockSize blockSizeOf(GgmlType type) {
    switch (type) {
    case GgmlType::Q40:
    case GgmlType::Iq4Nl:
        return {32, 18};
    case GgmlType::Q41:
        return {32, 20};
    case GgmlType::Q50:
        return {32, 22};
    case GgmlType::Q51:
        return {32, 24};
    case GgmlType::Q80:
        return {32, 34};
    case GgmlType::Q2K:
        return {256, 84};
    case GgmlType::Q3K:
        return {256, 110};
    case GgmlType::Q4K:
        return {256, 144};
    case GgmlType::Q5K:
        return {256, 176};
    case GgmlType::Q6K:
        return {256, 210};
    case GgmlType::Iq4Xs:
        break;
    }
    return {256, 136};
}

inline int bitsAt(int word, int first, int count) {
    return word >> first & ((1 << count) - 1);
}

inline int signedByte(int byte) {
    return (byte ^ 0x80) - 0x80;
}

// Many scales are subnormal in fp16, and none may pass through a subnormal float, which a processor can flush to zero.
inline float halfAt(Bytes bytes) {
    const unsigned magnitude = (bytes[1] & 0x7FU) << 8U | bytes[0];
    const unsigned bias = magnitude >= 0x7C00U ? 0x70000000U : 0x38000000U;
    const float value = magnitude < 0x400U ? static_cast<float>(magnitude) * 0x1p-24F
                                           : __builtin_bit_cast(float, (magnitude << 13U) + bias);
    return bytes[1] >= 0x80U ? -value : value;
}

// The 16 levels of the IQ4 types, from -127 to 113, a byte each.
inline int nonLinearLevel(int code) {
    const unsigned long long levels = code < 8 ? 0xF6EADDCFBFAD9881ULL : 0x7159453526190D01ULL;
    return signedByte(static_cast<int>(levels >> (code % 8 * 8) & 0xFFU));
}

// Q4_0, Q4_1, Q5_0 and Q5_1: a scale, any minimum, any word of fifth bits, and 16 bytes of two codes each.
template <bool HasMinimum, bool HasFifthBit, class Emit>
void decodeNibbles(Bytes block, int run, Emit emit) {
    const float scale = halfAt(block);
    const float minimum = HasMinimum ? halfAt(block + 2) : 0;
    const int zero = HasMinimum ? 0 : 8 << (HasFifthBit ? 1 : 0);
    const Bytes high = block + (HasMinimum ? 4 : 2);
    const Bytes low = high + (HasFifthBit ? 4 : 0);
    const int fifthBits = HasFifthBit ? high[2 * run] | high[2 * run + 1] << 8 : 0;
    emit([=](int i) {
        const int code = bitsAt(low[i], 4 * run, 4) | bitsAt(fifthBits, i, 1) << 4;
        return scale * static_cast<float>(code - zero) + minimum;
    });
}

// 16 bytes that each hold a scale and a minimum, 64 of codes, and the factors of the scales and of the minimums.
template <class Emit>
void decodeQ2K(Bytes block, int run, Emit emit) {
    const float scale = halfAt(block + 80) * static_cast<float>(bitsAt(block[run], 0, 4));
    const float minimum = halfAt(block + 82) * static_cast<float>(bitsAt(block[run], 4, 4));
    const Bytes codes = block + 16 + run / 8 * 32 + run % 2 * 16;
    emit([=](int i) { return scale * static_cast<float>(bitsAt(codes[i], run % 8 / 2 * 2, 2)) - minimum; });
}

// 32 bytes of third bits, 64 of codes, 12 of six-bit scales, and their factor.
template <class Emit>
void decodeQ3K(Bytes block, int run, Emit emit) {
    const int sixBits = bitsAt(block[96 + run % 8], run / 8 * 4, 4) | bitsAt(block[104 + run % 4], run / 4 * 2, 2) << 4;
    const float scale = halfAt(block + 108) * static_cast<float>(sixBits - 32);
    const Bytes high = block + run % 2 * 16;
    const Bytes low = block + 32 + run / 8 * 32 + run % 2 * 16;
    emit([=](int i) {
        return scale * static_cast<float>((bitsAt(low[i], run % 8 / 2 * 2, 2) | bitsAt(high[i], run / 2, 1) << 2) - 4);
    });
}

// Two factors, 12 bytes of six-bit scales and minimums for each 32 values, any 32 of fifth bits, and 128 of codes.
template <bool HasFifthBit, class Emit>
void decodeQ4K(Bytes block, int run, Emit emit) {
    const int group = run / 2;
    const auto sixBits = [=](int isMinimum) {
        const int first = block[4 + 4 * isMinimum + group % 4];
        return static_cast<float>(group < 4 ? bitsAt(first, 0, 6)
                                            : bitsAt(block[8 + group], 4 * isMinimum, 4) | bitsAt(first, 6, 2) << 4);
    };
    const float scale = halfAt(block) * sixBits(0);
    const float minimum = halfAt(block + 2) * sixBits(1);
    const Bytes high = block + 16 + run % 2 * 16;
    const Bytes low = high + (HasFifthBit ? 32 : 0) + group / 2 * 32;
    emit([=](int i) {
        const int code = bitsAt(low[i], group % 2 * 4, 4) | (HasFifthBit ? bitsAt(high[i], group, 1) << 4 : 0);
        return scale * static_cast<float>(code) - minimum;
    });
}

// 128 bytes of the codes' low four bits, 64 of their high two, 16 of scales, and their factor.
template <class Emit>
void decodeQ6K(Bytes block, int run, Emit emit) {
    const float scale = halfAt(block + 208) * static_cast<float>(signedByte(block[192 + run]));
    const Bytes low = block + run / 8 * 64 + run % 4 * 16;
    const Bytes high = block + 128 + run / 8 * 32 + run % 2 * 16;
    emit([=](int i) {
        const int code = bitsAt(low[i], run % 8 / 4 * 4, 4) | bitsAt(high[i], run % 8 / 2 * 2, 2) << 4;
        return scale * static_cast<float>(code - 32);
    });
}

template <class Emit>
void decodeLevels(float scale, Bytes codes, int run, Emit emit) {
    emit([=](int i) { return scale * static_cast<float>(nonLinearLevel(bitsAt(codes[i], run % 2 * 4, 4))); });
}

// A factor, the high and then the low bits of a six-bit scale for each 32 values, and 128 bytes of codes.
template <class Emit>
void decodeIq4Xs(Bytes block, int run, Emit emit) {
    const int group = run / 2;
    const int sixBits = bitsAt(block[4 + group / 2], group % 2 * 4, 4) | bitsAt(block[2 + group / 4], group % 4 * 2, 2)
                                                                             << 4;
    decodeLevels(halfAt(block) * static_cast<float>(sixBits - 32), block + 8 + group * 16, run, emit);
}

// Calls `emit` with a function that gives each value of one run of a row of blocks, by its place in the run.
template <class Emit>
void decodeRun(GgmlType type, Bytes row, int runInRow, Emit emit) {
    const BlockSize size = blockSizeOf(type);
    const int runBits = size.values == 32 ? 1 : 4;
    const Bytes block = row + static_cast<long long>(runInRow >> runBits) * size.bytes;
    const int run = bitsAt(runInRow, 0, runBits);
    switch (type) {
    case GgmlType::Q40:
        return decodeNibbles<false, false>(block, run, emit);
    case GgmlType::Q41:
        return decodeNibbles<true, false>(block, run, emit);
    case GgmlType::Q50:
        return decodeNibbles<false, true>(block, run, emit);
    case GgmlType::Q51:
        return decodeNibbles<true, true>(block, run, emit);
    case GgmlType::Q80:
        return emit([scale = halfAt(block), codes = block + 2 + run * runLength](int i) {
            return scale * static_cast<float>(signedByte(codes[i]));
        });
    case GgmlType::Q2K:
        return decodeQ2K(block, run, emit);
    case GgmlType::Q3K:
        return decodeQ3K(block, run, emit);
    case GgmlType::Q4K:
        return decodeQ4K<false>(block, run, emit);
    case GgmlType::Q5K:
        return decodeQ4K<true>(block, run, emit);
    case GgmlType::Q6K:
        return decodeQ6K(block, run, emit);
    case GgmlType::Iq4Nl:
        return decodeLevels(halfAt(block), block + 2, run, emit);
    case GgmlType::Iq4Xs:
        return decodeIq4Xs(block, run, emit);
    }
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result,misc-misplaced-const)

} // namespace ggml
} // namespace burnish
