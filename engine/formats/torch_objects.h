#pragma once

#include "core/error.h"
#include "formats/pickle.h"
#include "formats/torch_file.h"

#include <array>

namespace burnish {

struct TorchType {
    std::string_view storage; // The class that a pickle names.
    std::string_view name;
    at::ScalarType type;
    bool isSupported = true; // If false, `type` gives only the element size.
};

inline constexpr auto torchTypes = std::to_array<TorchType>({
    {"DoubleStorage", "float64", at::kDouble},
    {"FloatStorage", "float32", at::kFloat},
    {"HalfStorage", "float16", at::kHalf},
    {"BFloat16Storage", "bfloat16", at::kBFloat16},
    {"LongStorage", "int64", at::kLong},
    {"IntStorage", "int32", at::kInt},
    {"ShortStorage", "int16", at::kShort},
    {"CharStorage", "int8", at::kChar},
    {"ByteStorage", "uint8", at::kByte},
    {"BoolStorage", "bool", at::kBool},
    {"ComplexDoubleStorage", "complex128", at::kComplexDouble, false},
    {"ComplexFloatStorage", "complex64", at::kComplexFloat, false},
    {"QInt32Storage", "qint32", at::kInt, false},
    {"QInt8Storage", "qint8", at::kByte, false},
    {"QUInt8Storage", "quint8", at::kByte, false},
    {"UntypedStorage", "untyped", at::kByte, false},
});

using Storages = std::map<std::string, StoredBytes, std::less<>>;

// Interprets a pickle's tensors, modules and containers as torch.load would. The tree's size and depth are limited,
// however its values are shared.
TorchFile rebuildObjects(const PickleValue& root, const Storages& storages, const fs::path& path);

// Of the persistent id ("storage", type, key, device, count).
std::string_view storageKey(const PickleValue& id);
} // namespace burnish
