#include "compute/norms.h"

#include "compute/convolution.h"
#include "compute/fused/launch.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// As formulas::Strips.
struct Strips {
    Strips(const at::Tensor& rows, int64_t images)
        : rowsPerImage(static_cast<int>(rows.size(0) / images)), length(std::max(32, rowsPerImage / 2048)),
          count(images * ((rowsPerImage + length - 1) / length)) {}

    int rowsPerImage;
    int length;
    int64_t count;
};

// Two matrices for a kernel to fill, in fp32.
Tensors emptyPair(int64_t rows, int64_t columns, const at::Tensor& like) {
    const at::TensorOptions options = like.options().dtype(at::kFloat);
    return {at::empty({rows, columns}, options), at::empty({rows, columns}, options)};
}

at::Tensor pixelRows(const at::Tensor& image) {
    return asRows(toChannelsLast(image));
}

at::Tensor imageFromRows(const at::Tensor& pixels, at::IntArrayRef shape) {
    return toChannelsFirst(pixels.view({shape[0], shape[2], shape[3], shape[1]}));
}

Tensors joinedLists(Tensors first, const Tensors& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

at::Tensor fusedGroupNorm(const at::Tensor& image, const at::Tensor& weight, const at::Tensor& bias,
                          GroupNormConfig config, int appliesSilu) {
    const at::ScalarType type = image.scalar_type();
    const int64_t images = image.size(0);
    const int64_t channels = image.size(1);
    const auto groups = static_cast<int>(config.groups);
    const at::Tensor input = pixelRows(image.detach());
    const Strips strips(input, images);

    const Tensors sums = emptyPair(strips.count, channels, input);
    const Tensors stats = emptyPair(images, channels, input);
    const Tensors norm{input, stats[0], stats[1], weight, bias};
    const at::Tensor output = at::empty(input.sizes(), input.options());
    launch({Formula::GroupNormSums, type, strips.count, {input}, sums, {strips.rowsPerImage, strips.length}});
    launch({Formula::GroupNormStats,
            type,
            images * groups,
            sums,
            stats,
            {strips.rowsPerImage, strips.length, groups, static_cast<float>(config.epsilon)}});
    launch({Formula::GroupNorm, type, input.size(0), norm, {output}, {appliesSilu}});

    const bool isTrained = needsGradient(weight) || needsGradient(bias);
    return withBackward(imageFromRows(output, image.sizes()), {image, weight, bias}, [=](const at::Tensor& gradient) {
        const at::Tensor result = at::empty(input.sizes(), input.options());
        const Tensors byStrip = emptyPair(strips.count, channels, input);
        const Tensors byGroup = emptyPair(images, channels, input);
        launch({Formula::GroupNormBackwardSums,
                type,
                strips.count,
                joinedLists(norm, {pixelRows(gradient)}),
                joinedLists({result}, byStrip),
                {strips.rowsPerImage, strips.length, appliesSilu}});
        launch({Formula::GroupNormBackwardStats,
                type,
                images * groups,
                joinedLists(byStrip, {weight}),
                byGroup,
                {strips.rowsPerImage, strips.length, groups}});
        launch({Formula::GroupNormBackward, type, input.size(0), joinedLists(norm, byGroup), {result}});
        return Tensors{imageFromRows(result, gradient.sizes()), isTrained ? byStrip[0].sum(0) : at::Tensor(),
                       isTrained ? byStrip[1].sum(0) : at::Tensor()};
    });
}

enum class NormKind : std::uint8_t { Layer, Rms };

// norm(tokens) * (scale + scaleOffset) + shift. Those two have one row, or one for each image. The shift may be
// undefined.
at::Tensor fusedLayerNorm(NormKind kind, const at::Tensor& tokens, const at::Tensor& scale, const at::Tensor& shift,
                          float scaleOffset, double epsilon) {
    const at::ScalarType type = tokens.scalar_type();
    const int subtractsMean = kind == NormKind::Layer ? 1 : 0;
    const at::Tensor input = asRows(tokens.detach());
    const at::Tensor scales = asRows(scale.detach().to(at::kFloat));
    const at::Tensor output = at::empty(input.sizes(), input.options());
    const at::Tensor stats = at::empty({input.size(0), 2}, scales.options());
    launch({Formula::LayerNorm,
            type,
            input.size(0),
            {input, scales, shift.defined() ? asRows(shift.detach().to(at::kFloat)) : shift},
            {output, stats},
            {scaleOffset, static_cast<float>(epsilon), subtractsMean}});

    const auto backward = [=, isTrained = needsGradient(scale) || needsGradient(shift),
                           vectors = shift.defined() ? 2 : 1, shape = scale.sizes().vec()](const at::Tensor& gradient) {
        const at::Tensor rows = asRows(gradient);
        const at::Tensor result = at::empty(input.sizes(), input.options());
        launch({Formula::LayerNormBackward,
                type,
                input.size(0),
                {input, rows, scales, stats},
                {result},
                {scaleOffset, subtractsMean}});
        Tensors gradients{result.view(gradient.sizes()), {}, {}};
        if (!isTrained)
            return gradients;
        const Strips strips(input, scales.size(0));
        const Tensors sums = emptyPair(strips.count, input.size(1), input);
        launch({Formula::LayerNormSums,
                type,
                strips.count,
                {input, rows, stats},
                sums,
                {strips.rowsPerImage, strips.length}});
        for (int index = 0; index < vectors; ++index)
            gradients[index + 1] = sums[index].unflatten(0, {scales.size(0), -1}).sum(1).view(shape);
        return gradients;
    };
    return withBackward(output.view(tokens.sizes()), {tokens, scale, shift}, backward);
}

} // namespace

at::Tensor groupNorm(const at::Tensor& image, const at::Tensor& weight, const at::Tensor& bias, GroupNormConfig config,
                     Activation activation) {
    if (usesFusedKernels(image))
        return fusedGroupNorm(image, weight, bias, config, activation == Activation::Silu ? 1 : 0);
    const at::Tensor normed = at::group_norm(image, config.groups, weight, bias, config.epsilon);
    return activation == Activation::Silu ? at::silu(normed) : normed;
}

at::Tensor layerNorm(const at::Tensor& tokens, const at::Tensor& weight, const at::Tensor& bias, double epsilon) {
    if (usesFusedKernels(tokens))
        return fusedLayerNorm(NormKind::Layer, tokens, weight, bias, 0, epsilon);
    return at::layer_norm(tokens, tokens.size(-1), weight, bias, epsilon);
}

at::Tensor modulate(const at::Tensor& tokens, const at::Tensor& shift, const at::Tensor& scale, double epsilon) {
    if (usesFusedKernels(tokens))
        return fusedLayerNorm(NormKind::Layer, tokens, scale, shift, 1, epsilon);
    return at::addcmul(shift, at::layer_norm(tokens, tokens.size(-1), {}, {}, epsilon), scale + 1);
}

at::Tensor scaledRmsNorm(const at::Tensor& tokens, const at::Tensor& scale, double epsilon, const at::Tensor& shift) {
    if (usesFusedKernels(tokens))
        return fusedLayerNorm(NormKind::Rms, tokens, scale, shift, 0, epsilon);
    const at::Tensor normed = rmsNorm(tokens, scale, epsilon);
    return (shift.defined() ? normed + shift : normed).to(tokens.scalar_type());
}

at::Tensor rmsNorm(const at::Tensor& tokens, const at::Tensor& weight, double epsilon) {
    const at::Tensor inFp32 = tokens.to(at::kFloat);
    return inFp32 * (inFp32.square().mean(-1, true) + epsilon).rsqrt() * weight;
}

} // namespace burnish
