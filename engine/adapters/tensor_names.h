#pragma once

#include "adapters/adapter_shapes.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

// Tensor names are <component>.<diffusers path>, then a suffix such as .weight.
namespace burnish {

// A textual inversion embedding, [vectors, width], is <layer>.token:<word>.
inline constexpr std::string_view tokenMark = ".token:";

inline bool isAdapterTensor(const std::string& name) {
    return adapterPartOf(name) != nullptr;
}

// True for an adapter's zero-initialised part, such as LoRA's up matrix.
inline bool startsAtZero(const std::string& name) {
    const AdapterPart* part = adapterPartOf(name);
    return part != nullptr && part->init == AdapterPart::Init::Zeros;
}

inline bool isEmbeddingTensor(const std::string& name) {
    return name.find(tokenMark) != std::string::npos;
}

inline std::string embeddingTensor(const std::string& layer, const std::string& token) {
    return layer + std::string(tokenMark) + token;
}

inline std::string tokenOf(const std::string& embeddingTensor) {
    return embeddingTensor.substr(embeddingTensor.find(tokenMark) + tokenMark.size());
}

// True for a tensor that is not in the base model.
inline bool isAddedTensor(const std::string& name) {
    return isAdapterTensor(name) || isEmbeddingTensor(name);
}

template <typename Value>
bool hasOnlyAddedTensors(const std::map<std::string, Value>& byName) {
    return std::ranges::all_of(byName | std::views::keys, isAddedTensor);
}

// `name` is a tensor's or a layer's.
inline std::string componentOf(const std::string& name) {
    return name.substr(0, name.find('.'));
}

inline std::string pathOf(const std::string& name) {
    return name.substr(name.find('.') + 1);
}

inline std::string layerOf(const std::string& tensor) {
    const AdapterPart* part = adapterPartOf(tensor);
    return tensor.substr(0, part != nullptr ? tensor.size() - part->suffix.size() : tensor.rfind('.'));
}

} // namespace burnish
