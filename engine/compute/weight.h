#pragma once

#include "compute/quantised.h"

#include <variant>

namespace burnish {

struct Weight {
    using Stored = std::variant<at::Tensor, Quantised>;

    at::Tensor tensor; // In fp32, fp16 or bf16. With `fetch`, it gives only the shape.
    // For a weight that is offloaded, quantised or computed: brings it to the device. It is called for each pass.
    std::function<Stored()> fetch;
    bool multipliesIn8Bits = false;
    // If it is set, each 8-bit product is only compared with the plain one, and this gets its relative error.
    std::function<void(const at::Tensor& error)> onError;

    Stored stored() const { return fetch ? fetch() : tensor; }
    // Dequantised to `type`, if it is quantised, and otherwise as it is.
    at::Tensor values(at::ScalarType type) const { return valuesOf(stored(), type); }

    static at::Tensor valuesOf(const Stored& stored, at::ScalarType type) {
        const auto* codes = std::get_if<Quantised>(&stored);
        return codes != nullptr ? codes->values(type) : std::get<at::Tensor>(stored);
    }
};

} // namespace burnish
