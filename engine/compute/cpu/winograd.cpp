#include "compute/cpu/winograd_transforms.h"

// Winograd convolution, F(4 x 4, 3 x 3). Once a tile is transformed, each of its 36 points is a matmul over the
// channels. Kernels are transformed in the cache on every use, which costs little beside those matmuls, so nothing is
// stored and they may be trained.
namespace burnish::cpu {
namespace {

using namespace winograd;

constexpr int64_t side = 4;
constexpr int64_t points = 36;
constexpr int64_t taps = 9;
constexpr int64_t channelBlock = 32;

struct Image {
    explicit Image(const at::Tensor& tensor)
        : values(tensor.data_ptr<float>()), height(tensor.size(1)), width(tensor.size(2)), channels(tensor.size(3)),
          across(ceilDiv(width, side)), tilesPerImage(across * ceilDiv(height, side)),
          tiles(tensor.size(0) * tilesPerImage) {}

    // The square of pixels around a tile, with `padding` for those beyond the edge.
    template <int size> // NOLINTNEXTLINE(readability-non-const-parameter): it is one of those returned.
    std::array<float*, size_t{size} * size> pixelsOf(int64_t tile, float* padding) const {
        const int64_t top = tile % tilesPerImage / across * side - (size - side) / 2;
        const int64_t left = tile % across * side - (size - side) / 2;
        float* const image = values + tile / tilesPerImage * height * width * channels;
        std::array<float*, size_t{size} * size> pixels; // NOLINT(cppcoreguidelines-pro-type-member-init)
        auto pixel = pixels.begin();
        for (int64_t y = top; y < top + size; ++y)
            for (int64_t x = left; x < left + size; ++x)
                *pixel++ = y >= 0 && y < height && x >= 0 && x < width ? image + (y * width + x) * channels : padding;
        return pixels;
    }

    float* values;
    int64_t height;
    int64_t width;
    int64_t channels;
    int64_t across; // These three count tiles.
    int64_t tilesPerImage;
    int64_t tiles;
};

// Winograd-domain matrices, one for each block and point. They are offset by a cache line, or all 36 would share a
// cache set.
class WinogradMatrices {
public:
    WinogradMatrices(int64_t blocks, int64_t rows, int64_t columns)
        : m_columns(columns), m_pointStep(roundUp(rows * columns, 32) + 16), m_scratch(blocks * points * m_pointStep) {}

    Rows<float> at(int64_t block, int64_t point) const {
        return {m_scratch.values() + (block * points + point) * m_pointStep, m_columns};
    }

    // The same element of all 36 matrices of a block, one row per point.
    Rows<float> acrossPoints(int64_t block, int64_t row, int64_t column) const {
        return {at(block, 0)[row] + column, m_pointStep};
    }

    int64_t columns() const { return m_columns; }

private:
    int64_t m_columns;
    int64_t m_pointStep;
    Scratch m_scratch;
};

// Writes a row of `matrices`, which are blocked by channel.
template <class Transform>
void transformTile(const Image& image, int64_t tile, float* zeros, const WinogradMatrices& matrices, int64_t row) {
    const auto pixels = image.pixelsOf<Transform::from>(tile, zeros);
    for (int64_t block = 0, channel = 0; channel < image.channels; ++block) {
        for (int64_t column = 0; column < matrices.columns() && channel < image.channels;
             column += lanes, channel += lanes) {
            const Rows<float> target = matrices.acrossPoints(block, row, column);
            transformSquare<Transform>([&](int index) { return load(pixels[index] + channel); },
                                       [=](int point, Vector value) { store(target[point], value); });
        }
    }
}

enum class Pass : bool { Forward, Backward };

// A range of input channels, and one of output channels.
struct Channels {
    int64_t firstInput = 0;
    int64_t read = 0;
    int64_t firstOutput = 0;
    int64_t outputs = 0;
};

// In the backward pass, input and output channels are swapped, and each kernel is rotated by 180 degrees.
void transformKernels(const at::Tensor& weight, Pass pass, Channels channels, const WinogradMatrices& kernels) {
    alignas(64) std::array<float, lanes * taps * channelBlock> packed; // NOLINT(cppcoreguidelines-pro-type-member-init)
    const Rows<float> byTap{packed.data(), channelBlock};
    const int64_t step = weight.stride(0);
    for (int64_t first = 0; first < channels.read; first += lanes) {
        const int64_t read = channels.firstInput + first;
        if (pass == Pass::Forward)
            transposeBlock({weight, channels.firstOutput * step + read * taps, step}, channels.outputs, lanes * taps,
                           byTap);
        else
            for (int64_t row = 0; row < lanes; ++row)
                transposeBlock({weight, (read + row) * step + channels.firstOutput * taps, taps}, channels.outputs,
                               taps, byTap.from(row * taps, 0));
        const int64_t next = std::min(read + lanes, weight.size(pass == Pass::Forward ? 1 : 0) - lanes);
        if (pass == Pass::Forward)
            prefetchBlock({weight, channels.firstOutput * step + next * taps, step}, channels.outputs, lanes * taps);
        else
            prefetchBlock({weight, next * step + channels.firstOutput * taps, step}, lanes, channels.outputs * taps);
        for (int64_t row = 0; row < lanes; ++row) {
            for (int64_t column = 0; column < channels.outputs; column += lanes) {
                const Rows<float> source = pass == Pass::Forward
                                               ? byTap.from(row * taps, column)
                                               : Rows<float>{byTap[row * taps + taps - 1] + column, -channelBlock};
                const Rows<float> target = kernels.acrossPoints(0, first + row, column);
                transformSquare<KernelTransform>([=](int tap) { return load(source[tap]); },
                                                 [=](int point, Vector value) { store(target[point], value); });
            }
        }
    }
}

void sumOverChannels(const WinogradMatrices& inputs, int64_t tiles, const at::Tensor& weight, Pass pass, Channels all,
                     const WinogradMatrices& sums) {
    const int64_t depth = inputs.columns();
    const WinogradMatrices kernels(1, depth, channelBlock);
    for (int64_t block = 0; block * depth < all.read; ++block) {
        const Channels some{block * depth, std::min(depth, all.read - block * depth), all.firstOutput, all.outputs};
        transformKernels(weight, pass, some, kernels);
        for (int64_t point = 0; point < points; ++point)
            multiplyBlock({inputs.at(block, point).first, depth}, kernels.at(0, point), sums.at(0, point),
                          {tiles, some.read, some.outputs}, block > 0 ? Write::Add : Write::Replace);
    }
}

void writeTile(const WinogradMatrices& sums, int64_t row, const float* bias, Channels channels,
               std::span<float* const> pixels) {
    for (int64_t column = 0; column < channels.outputs; column += lanes) {
        const int64_t channel = channels.firstOutput + column;
        const Vector offset = load(bias + channel);
        const Rows<float> source = sums.acrossPoints(0, row, column);
        transformSquare<OutputTransform>(
            [=](int point) { return load(source[point]); },
            [=](int index, Vector value) { store(pixels[index] + channel, value + offset); });
    }
}

at::Tensor winogradConv(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias, Pass pass) {
    const int64_t outputs = weight.size(pass == Pass::Forward ? 0 : 1);
    const at::Tensor output = at::empty({input.size(0), input.size(1), input.size(2), outputs}, at::kFloat);
    const Image from(input);
    const Image to(output);
    std::vector<float> zeros(std::max(from.channels, outputs));

    // A task takes a run of tiles. Where those are too few for the threads, it takes only some of the channel blocks.
    const int64_t tiles = balancedBlockSize(from.tiles, 66, 2);
    const int64_t runs = ceilDiv(from.tiles, tiles);
    const int64_t channelBlocks = ceilDiv(outputs, channelBlock);
    const int64_t slices =
        std::min(channelBlocks, runs < 4 * threadCount() ? threadCount() / std::gcd(runs, threadCount()) : 1);
    const int64_t depth = balancedBlockSize(from.channels, tiles > 16 ? 128 : 32, lanes);

    runTasks(runs * slices, from.tiles * from.channels * outputs * 2, [&](int64_t task) {
        const int64_t first = task / slices * tiles;
        const int64_t count = std::min(tiles, from.tiles - first);
        const WinogradMatrices inputs(ceilDiv(from.channels, depth), count, depth);
        const WinogradMatrices sums(1, count, channelBlock);
        const Scratch discarded(outputs);
        for (int64_t row = 0; row < count; ++row)
            transformTile<InputTransform>(from, first + row, zeros.data(), inputs, row);

        for (int64_t index = task % slices * channelBlocks / slices;
             index < (task % slices + 1) * channelBlocks / slices; ++index) {
            const Channels channels{.read = from.channels,
                                    .firstOutput = index * channelBlock,
                                    .outputs = std::min(channelBlock, outputs - index * channelBlock)};
            sumOverChannels(inputs, count, weight, pass, channels, sums);
            for (int64_t row = 0; row < count; ++row)
                writeTile(sums, row, bias.defined() ? bias.const_data_ptr<float>() : zeros.data(), channels,
                          to.pixelsOf<side>(first + row, discarded.values()));
        }
    });
    return output;
}

// A row of `sums` becomes the kernels of one output channel, for `count` input channels.
void writeKernels(const WinogradMatrices& sums, int64_t row, int64_t count, float* target, Write write) {
    alignas(64) std::array<float, taps * channelBlock> byTap;     // NOLINT(cppcoreguidelines-pro-type-member-init)
    alignas(64) std::array<float, channelBlock * taps> byChannel; // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (int64_t column = 0; column < count; column += lanes) {
        const Rows<float> source = sums.acrossPoints(0, row, column);
        transformSquare<KernelGradientTransform>(
            [=](int point) { return load(source[point]); },
            [&](int tap, Vector value) { store(&byTap[tap * channelBlock + column], value); });
    }
    transposeBlock(Rows<const float>{byTap.data(), channelBlock}, taps, count, {byChannel.data(), taps});
    for (int64_t index = 0; index < count * taps; index += lanes)
        store(target + index, load(&byChannel[index]) + (write == Write::Add ? load(target + index) : Vector{}));
}

} // namespace

at::Tensor conv2d(const at::Tensor& image, const at::Tensor& weight, const at::Tensor& bias) {
    return winogradConv(image, weight.contiguous(), bias, Pass::Forward);
}

at::Tensor conv2dBackwardInput(const at::Tensor& gradient, const at::Tensor& weight) {
    return winogradConv(gradient, weight.contiguous(), {}, Pass::Backward);
}

at::Tensor conv2dBackwardWeight(const at::Tensor& image, const at::Tensor& gradient) {
    const Image in(image);
    const Image out(gradient);
    const at::Tensor result = at::empty({out.channels, in.channels, 3, 3}, at::kFloat);
    const Rows<float> kernels{result.data_ptr<float>(), in.channels * taps};
    std::vector<float> zeros(std::max(in.channels, out.channels));
    const int64_t tiles = balancedBlockSize(in.tiles, 128, 1);
    const int64_t across = ceilDiv(in.channels, channelBlock);
    const int64_t down = ceilDiv(out.channels, channelBlock);
    const WinogradMatrices inputs(across, tiles, channelBlock);
    const WinogradMatrices gradients(down, tiles, channelBlock);

    for (int64_t first = 0; first < in.tiles; first += tiles) {
        const int64_t count = std::min(tiles, in.tiles - first);
        runTasks(ceilDiv(count, 8), count * (in.channels + out.channels) * 16, [&](int64_t task) {
            for (int64_t row = 8 * task; row < std::min(8 * task + 8, count); ++row) {
                transformTile<InputTransform>(in, first + row, zeros.data(), inputs, row);
                transformTile<GradientTransform>(out, first + row, zeros.data(), gradients, row);
            }
        });
        runTasks(down * across, (count + 8) * in.channels * out.channels * 2, [&](int64_t task) {
            const int64_t top = task / across * channelBlock;
            const int64_t left = task % across * channelBlock;
            const Extent extent{std::min(channelBlock, out.channels - top), count,
                                std::min(channelBlock, in.channels - left)};
            const WinogradMatrices sums(1, channelBlock, channelBlock);
            for (int64_t point = 0; point < points; ++point)
                multiplyBlock(transposed(gradients.at(task / across, point)), inputs.at(task % across, point),
                              sums.at(0, point), extent, Write::Replace);
            for (int64_t row = 0; row < extent.rows; ++row)
                writeKernels(sums, row, extent.columns, kernels[top + row] + left * taps,
                             first > 0 ? Write::Add : Write::Replace);
        });
    }
    return result;
}

} // namespace burnish::cpu
