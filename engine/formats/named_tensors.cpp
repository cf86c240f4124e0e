#include "formats/named_tensors.h"

#include "core/text.h"

#include <cassert>

namespace burnish {

std::string formatShape(at::IntArrayRef shape) {
    return concat("[", join(shape, ", "), "]");
}

Shapes shapesOf(const NamedTensors& tensors) {
    Shapes shapes;
    for (const auto& [name, tensor] : tensors)
        shapes[name] = tensor.sizes().vec();
    return shapes;
}

int64_t countValues(const Shapes& shapes) {
    int64_t values = 0;
    for (const auto& [name, shape] : shapes)
        values += c10::multiply_integers(shape);
    return values;
}

int64_t countValues(const NamedTensors& tensors) {
    return countValues(shapesOf(tensors));
}

std::string_view bytesOf(const at::Tensor& tensor) {
    assert(tensor.is_cpu() && tensor.is_contiguous());
    return {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()};
}

} // namespace burnish
