#include "formats/named_tensors.h"

#include "core/text.h"

#include <cassert>

namespace burnish {

std::string formatShape(at::IntArrayRef shape) {
    return concat("[", join(shape, ", "), "]");
}

int64_t countValues(const NamedTensors& tensors) {
    int64_t count = 0;
    for (const auto& [name, tensor] : tensors)
        count += tensor.numel();
    return count;
}

std::string_view bytesOf(const at::Tensor& tensor) {
    assert(tensor.is_cpu() && tensor.is_contiguous());
    return {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()};
}

} // namespace burnish
