#include "formats/fp8.h"

#include "core/error.h"
#include "core/text.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

constexpr std::array scaleSuffixes{".scale_weight", ".weight_scale"};
constexpr std::array markerSuffixes{"scaled_fp8", ".scale_input", ".input_scale", ".comfy_quant"};

Error unsupportedQuantisation(const LazyTensor& weight, const std::string& name) {
    return badInput(concat(weight.file, ": `", name, "` is quantised in a way that Burnish cannot read."),
                    "Get this model's file in bf16, fp16 or fp8. `memory.base` quantises it for training.");
}

LazyTensor scaled(const LazyTensor& weight, const std::string& name, const LazyTensor& scale) {
    if (weight.shape.empty() || !at::isFloatingType(scale.type) ||
        (scale.values() != 1 && scale.values() != weight.shape[0]))
        throw unsupportedQuantisation(weight, name);
    return {at::kBFloat16, weight.shape, weight.file, [=] {
                const at::Tensor values = weight.read().to(at::kFloat);
                values.view({weight.shape[0], -1}).mul_(scale.read().to(at::kFloat).view({-1, 1}));
                return values.to(at::kBFloat16);
            }};
}

} // namespace

LazyTensors dequantiseFp8(LazyTensors tensors) {
    for (auto& [name, tensor] : tensors) {
        const bool isWeight = name.ends_with(".weight");
        if (isWeight && (tensor.type == at::kByte || tensor.type == at::kChar))
            throw unsupportedQuantisation(tensor, name);
        for (const char* suffix : scaleSuffixes)
            if (const auto scale = tensors.find(name.substr(0, name.rfind('.')) + suffix);
                isWeight && scale != tensors.end())
                tensor = scaled(tensor, name, scale->second);
        if (at::isFloat8Type(tensor.type))
            tensor = {at::kBFloat16, tensor.shape, tensor.file,
                      [read = tensor.read] { return read().to(at::kBFloat16); }};
    }
    std::erase_if(tensors, [](const auto& each) {
        const auto hasSuffix = [&](const char* suffix) { return each.first.ends_with(suffix); };
        return std::ranges::any_of(scaleSuffixes, hasSuffix) || std::ranges::any_of(markerSuffixes, hasSuffix);
    });
    return tensors;
}

} // namespace burnish
