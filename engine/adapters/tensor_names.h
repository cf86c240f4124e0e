#pragma once

#include "adapters/adapter_shapes.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

// What a tensor's name tells: <component>.<diffusers path>, and then which tensor of that layer it is.
namespace burnish {

// A textual inversion embedding, [vectors, width], is <layer>.token:<word>.
inline constexpr std::string_view tokenMark = ".token:";

inline bool isAdapterTensor(const std::string& name) {
    return adapterPartOf(name) != nullptr;
}

// While this part of an adapter is all zeros, the adapter has learnt nothing.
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

// One that the base model has no counterpart of.
inline bool isAddedTensor(const std::string& name) {
    return isAdapterTensor(name) || isEmbeddingTensor(name);
}

template <typename Value>
bool hasOnlyAddedTensors(const std::map<std::string, Value>& byName) {
    return std::ranges::all_of(byName | std::views::keys, isAddedTensor);
}

// Of a tensor or a layer.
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
