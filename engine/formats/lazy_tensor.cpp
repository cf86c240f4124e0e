#include "formats/lazy_tensor.h"

#include "core/error.h"
#include "core/text.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

Error misshapen(const LazyTensor& tensor, const std::string& wanted) {
    return badInput(
        concat(tensor.file, " has a tensor of shape ", formatShape(tensor.shape), " where ", wanted, " belongs."),
        "Download the file again, or choose another.");
}

// In pieces too small for LibTorch to start its threads, so that it may run beside training.
at::Tensor cast(const at::Tensor& stored, at::ScalarType type, const fs::path& file) {
    constexpr int64_t piece = 30'000;
    at::Tensor result = at::empty(stored.sizes(), type);
    for (int64_t start = 0; start < stored.numel(); start += piece) {
        const at::Tensor from = stored.view(-1).slice(0, start, start + piece);
        result.view(-1).slice(0, start, start + piece).copy_(from);
        if (type == at::kHalf && from.abs().max().item<double>() > std::numeric_limits<at::Half>::max())
            throw badInput(concat(file, " holds values that are too large for fp16."), "Choose bf16 or fp32.");
    }
    return result;
}

} // namespace

LazyTensor LazyTensor::of(const at::Tensor& tensor, fs::path file) {
    return {tensor.scalar_type(), tensor.sizes().vec(), std::move(file),
            [tensor] { return tensor.detach().cpu().clone(at::MemoryFormat::Contiguous); }};
}

LazyTensor LazyTensor::reshaped(Shape newShape) const {
    if (c10::multiply_integers(newShape) != values())
        throw misshapen(*this, "one of " + formatShape(newShape));
    LazyTensor result{type, std::move(newShape), file};
    result.read = [read = read, sides = result.shape] { return read().view(sides); };
    return result;
}

LazyTensor LazyTensor::transposed() const {
    if (shape.size() != 2)
        throw misshapen(*this, "a matrix");
    return {type, {shape[1], shape[0]}, file, [read = read] { return read().t().contiguous(); }};
}

LazyTensor LazyTensor::part(int64_t index, int64_t parts) const {
    if (shape.empty() || shape[0] % parts != 0)
        throw misshapen(*this, concat("one of ", parts, " equal parts"));
    LazyTensor result = *this;
    const int64_t rows = result.shape[0] /= parts;
    result.read = [=, read = read] { return read().narrow(0, index * rows, rows).clone(); };
    return result;
}

LazyTensor LazyTensor::as(at::ScalarType newType) const {
    if (newType == type || !at::isFloatingType(type))
        return *this;
    return {newType, shape, file, [newType, file = file, read = read] { return cast(read(), newType, file); }};
}

LazyTensor joinRows(const std::vector<LazyTensor>& parts) {
    LazyTensor joined = parts.front();
    for (const LazyTensor& part : parts) {
        if (part.shape != parts.front().shape || part.shape.empty())
            throw misshapen(part, "one of " + formatShape(parts.front().shape));
        joined.type = at::promoteTypes(joined.type, part.type);
    }
    joined.shape[0] *= std::ssize(parts);
    joined.read = [parts] {
        std::vector<at::Tensor> tensors;
        std::ranges::transform(parts, std::back_inserter(tensors), [](const LazyTensor& part) { return part.read(); });
        return at::cat(tensors);
    };
    return joined;
}

LazyTensors uncopied(const NamedTensors& tensors) {
    LazyTensors lazy;
    for (const auto& [name, tensor] : tensors)
        lazy[name] = {tensor.scalar_type(), tensor.sizes().vec(), {}, [live = tensor] {
                          return live.detach().cpu().contiguous();
                      }};
    return lazy;
}

LazyTensors under(const std::string& prefix, const LazyTensors& tensors) {
    LazyTensors found;
    for (auto each = tensors.lower_bound(prefix); each != tensors.end() && each->first.starts_with(prefix); ++each)
        found[each->first.substr(prefix.size())] = each->second;
    return found;
}

LazyTensors prefixed(const std::string& prefix, const LazyTensors& tensors) {
    LazyTensors renamed;
    for (const auto& [name, tensor] : tensors)
        renamed[prefix + name] = tensor;
    return renamed;
}

} // namespace burnish
