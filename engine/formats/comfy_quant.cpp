#include "formats/comfy_quant.h"

#include "core/text.h"
#include "formats/json_file.h"
#include "formats/packed_tensor.h"
#include "formats/stored_tensor.h"

#include <ATen/ATen.h>

#include <bit>
#include <set>

namespace burnish {
namespace {

constexpr const char* settingsSuffix = ".comfy_quant";
constexpr std::array scaleSuffixes{".scale_weight", ".weight_scale"};
constexpr std::array markerSuffixes{"scaled_fp8", ".scale_input", ".input_scale", settingsSuffix};

struct LayerQuantisation {
    std::string format; // Empty if the file does not say.
    int64_t rotation = 0;
};

// A setting may stand among the others, or under `params`.
nlohmann::json quantisationSetting(const nlohmann::json& settings, const char* key) {
    const nlohmann::json nested = settings.value("params", nlohmann::json());
    return settings.value(key, nested.contains(key) ? nested.at(key) : nlohmann::json());
}

LayerQuantisation readLayerQuantisation(const LazyTensors& tensors, const std::string& layer) {
    constexpr uint64_t maxBytes = 1 << 16;
    constexpr int64_t maxRotation = 4096;
    const auto marker = tensors.find(layer + settingsSuffix);
    if (marker == tensors.end())
        return {};
    const auto malformed = [&] {
        return damagedFile(marker->second.file, "safetensors", concat("`", marker->first, "` is malformed"));
    };
    if (marker->second.bytes() > maxBytes)
        throw malformed();
    const at::Tensor text = marker->second.read();
    if (bytesOf(text).find_first_not_of('\0') == std::string_view::npos) // A plan has downloaded only the header.
        return {};
    const nlohmann::json settings = nlohmann::json::parse(bytesOf(text), nullptr, false);
    if (!settings.is_object())
        throw malformed();

    const nlohmann::json format = quantisationSetting(settings, "format");
    LayerQuantisation found{format.is_string() ? format.get<std::string>() : ""};
    if (const nlohmann::json isRotated = quantisationSetting(settings, "convrot");
        isRotated == true || isRotated == 1) {
        const nlohmann::json size = quantisationSetting(settings, "convrot_groupsize");
        if (!size.is_null() && (!size.is_number_integer() || size < 4 || size > maxRotation))
            throw malformed();
        found.rotation = size.is_null() ? 256 : size.get<int64_t>();
        if (const auto bits = static_cast<uint64_t>(found.rotation);
            !std::has_single_bit(bits) || std::countr_zero(bits) % 2 != 0)
            throw malformed();
    }
    return found;
}

const LazyTensor* scaleOf(const LazyTensors& tensors, const std::string& layer) {
    for (const char* suffix : scaleSuffixes)
        if (const auto scale = tensors.find(layer + suffix); scale != tensors.end())
            return &scale->second;
    return nullptr;
}

// The name of a weight's quantisation, if that cannot be read, and otherwise nothing.
std::string unsupportedQuantisation(const LazyTensor& weight, const LazyTensor* scale,
                                    const LayerQuantisation& stated) {
    static const std::set<std::string> int8Formats{"", "int8", "int8_tensorwise", "int8_rowwise"};
    const bool isInt8 = weight.type == at::kChar;
    const bool isScaledByRows = scale != nullptr && at::isFloatingType(scale->type) && scale->unsupportedType.empty() &&
                                weight.values() > 0 && !weight.shape.empty() &&
                                (scale->values() == 1 || scale->values() == weight.shape[0]);
    const bool isReadable =
        isInt8 ? isScaledByRows && weight.shape.size() > 1 && int8Formats.contains(stated.format)
               : weight.type != at::kByte && (scale == nullptr || isScaledByRows) && stated.rotation == 0;
    if (isReadable)
        return "";
    if (!int8Formats.contains(stated.format))
        return stated.format;
    if (weight.type == at::kByte)
        return "packed bytes, as in nf4 and nvfp4";
    return concat(nameOfType(weight.type),
                  stated.rotation > 0 && !isInt8 ? " with ConvRot" : " without a scale for each row");
}

LazyTensor packedInt8(const LazyTensor& weight, const std::string& name, const LazyTensor& scale, int64_t rotation) {
    if (rotation > 0 && (weight.shape.size() != 2 || weight.shape[1] % rotation != 0))
        throw damagedFile(weight.file, "safetensors", concat("`", name, "` cannot be rotated in groups of ", rotation));
    const Packing packing{.rotation = rotation};
    const auto read = [=] {
        return PackedValues{packing, weight.read().flatten(1),
                            scale.read().to(at::kFloat).view({-1, 1}).expand({weight.shape[0], 1}).contiguous()};
    };
    return unpacking({packing, read}, weight.shape, weight.file);
}

LazyTensor scaled(const LazyTensor& weight, const LazyTensor& scale) {
    return {at::kBFloat16, weight.shape, weight.file, [=] {
                const at::Tensor values = weight.read().to(at::kFloat);
                values.view({weight.shape[0], -1}).mul_(scale.read().to(at::kFloat).view({-1, 1}));
                return values.to(at::kBFloat16);
            }};
}

LazyTensor withScale(const LazyTensors& tensors, const std::string& name, const std::string& published) {
    const LazyTensor& weight = tensors.at(name);
    const std::string layer = name.substr(0, name.rfind('.'));
    const LazyTensor* scale = scaleOf(tensors, layer);
    const LayerQuantisation stated = readLayerQuantisation(tensors, layer);
    if (const std::string type = unsupportedQuantisation(weight, scale, stated); !type.empty())
        throw unsupportedType(weight.file, name, type, published);
    if (scale == nullptr)
        return weight;
    if (tensors.contains(layer + ".pre_quant_scale"))
        throw unsupportedType(weight.file, name, "AWQ", published);
    return weight.type == at::kChar ? packedInt8(weight, name, *scale, stated.rotation) : scaled(weight, *scale);
}

} // namespace

LazyTensors applyQuantisation(LazyTensors tensors, const std::string& published) {
    for (auto& [name, tensor] : tensors) {
        if (name.ends_with(".weight"))
            tensor = withScale(tensors, name, published);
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

// The layers may be named without the prefix that their tensors have.
LazyTensors quantisationMarkersOf(const SafetensorsFile& file) {
    const auto stated = file.metadata().find("_quantization_metadata");
    if (stated == file.metadata().end())
        return {};
    const nlohmann::json all = parseJsonObject(stated->second, file.path());
    const nlohmann::json layers = all.value("layers", all);
    LazyTensors markers;
    for (const auto& [layer, settings] : layers.items()) {
        std::string text = (settings.is_string() ? nlohmann::json{{"format", settings}} : settings).dump();
        const at::Tensor bytes = at::from_blob(text.data(), {std::ssize(text)}, at::kByte).clone();
        for (const char* prefix : {"", "model.diffusion_model.", "diffusion_model.", "model."})
            if (file.entries().contains(concat(prefix, layer, ".weight")))
                markers[concat(prefix, layer, settingsSuffix)] = LazyTensor::of(bytes, file.path());
    }
    return markers;
}

} // namespace burnish
