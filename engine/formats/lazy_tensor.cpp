#include "formats/lazy_tensor.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/packed_tensor.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

Error shapeError(const LazyTensor& tensor, const std::string& wanted) {
    return badInput(
        concat(tensor.file, " has a tensor of shape ", formatShape(tensor.shape), " where ", wanted, " belongs."),
        "Download the file again, or choose another.");
}

// In slices below LibTorch's grain size, so that it starts no threads beside those of training.
at::Tensor cast(const at::Tensor& stored, at::ScalarType type, const fs::path& file) {
    constexpr int64_t sliceLength = 30'000;
    at::Tensor result = at::empty(stored.sizes(), type);
    for (int64_t start = 0; start < stored.numel(); start += sliceLength) {
        const at::Tensor from = stored.view(-1).slice(0, start, start + sliceLength);
        result.view(-1).slice(0, start, start + sliceLength).copy_(from);
        if (type == at::kHalf && from.abs().max().item<double>() > std::numeric_limits<at::Half>::max())
            throw badInput(concat(file, " holds values that are too large for fp16."), "Choose bf16 or fp32.");
    }
    return result;
}

PackedTensor packedRows(const PackedTensor& whole, int64_t first, int64_t count) {
    return {whole.packing, [=] {
                PackedValues values = whole.read();
                for (at::Tensor* each : {&values.codes, &values.scales})
                    if (each->defined())
                        *each = each->narrow(0, first, count).clone();
                return values;
            }};
}

PackedTensor catPackedRows(const std::vector<LazyTensor>& parts) {
    const Packing packing = parts.front().packed->packing;
    return {packing, [=] {
                std::vector<at::Tensor> codes;
                std::vector<at::Tensor> scales;
                for (const LazyTensor& part : parts) {
                    const PackedValues values = part.packed->read();
                    codes.push_back(values.codes);
                    scales.push_back(values.scales);
                }
                return PackedValues{packing, at::cat(codes), packing.isInt8() ? at::cat(scales) : at::Tensor()};
            }};
}

} // namespace

LazyTensor LazyTensor::of(const at::Tensor& tensor, fs::path file) {
    return {tensor.scalar_type(), tensor.sizes().vec(), std::move(file),
            [tensor] { return tensor.detach().cpu().clone(at::MemoryFormat::Contiguous); }};
}

LazyTensor LazyTensor::zeros(const Shape& shape, at::ScalarType type) {
    return {type, shape, {}, [=] {
                at::Tensor tensor = at::empty(shape, type);
                std::fill_n(static_cast<char*>(tensor.data_ptr()), tensor.nbytes(), 0);
                return tensor;
            }};
}

uint64_t LazyTensor::storedBytes() const {
    return packed ? packed->packing.bytesFor(shape) : bytes();
}

LazyTensor LazyTensor::reshaped(Shape newShape) const {
    if (c10::multiply_integers(newShape) != values())
        throw shapeError(*this, "one of " + formatShape(newShape));
    if (packed && newShape.size() > 1 && newShape.front() == shape.front())
        return unpacking(*packed, std::move(newShape), file, type);
    LazyTensor result{type, std::move(newShape), file};
    result.read = [read = read, dimensions = result.shape] { return read().view(dimensions); };
    return result;
}

LazyTensor LazyTensor::lastFrame() const {
    if (shape.size() != 5 || values() == 0)
        throw shapeError(*this, "a 3-D convolution's");
    return {type, {shape[0], shape[1], shape[3], shape[4]}, file, [read = read] {
                return read().select(2, -1).contiguous();
            }};
}

LazyTensor LazyTensor::transposed() const {
    if (shape.size() != 2)
        throw shapeError(*this, "a matrix");
    return {type, {shape[1], shape[0]}, file, [read = read] { return read().t().contiguous(); }};
}

LazyTensor LazyTensor::rows(int64_t first, int64_t count) const {
    if (shape.empty() || count < 0 || first + count > shape[0])
        throw shapeError(*this, concat("one of at least ", first + std::max<int64_t>(0, count), " rows"));
    LazyTensor result = *this;
    result.shape[0] = count;
    if (packed)
        return unpacking(packedRows(*packed, first, count), result.shape, file, type);
    result.read = [=, read = read] { return read().narrow(0, first, count).clone(); };
    return result;
}

LazyTensor LazyTensor::part(int64_t index, int64_t parts) const {
    if (shape.empty() || shape[0] % parts != 0)
        throw shapeError(*this, concat("one of ", parts, " equal parts"));
    return rows(index * shape[0] / parts, shape[0] / parts);
}

LazyTensor LazyTensor::as(at::ScalarType newType) const {
    if (newType == type || !at::isFloatingType(type))
        return *this;
    if (packed)
        return unpacking(*packed, shape, file, newType);
    return {newType, shape, file, [newType, file = file, read = read] { return cast(read(), newType, file); }};
}

LazyTensor catRows(const std::vector<LazyTensor>& parts) {
    LazyTensor joined = parts.front();
    for (const LazyTensor& part : parts) {
        if (part.shape.empty() || !at::IntArrayRef(part.shape).slice(1).equals(at::IntArrayRef(joined.shape).slice(1)))
            throw shapeError(part, "one of " + formatShape(parts.front().shape));
        joined.type = at::promoteTypes(joined.type, part.type);
        joined.shape[0] += &part == &parts.front() ? 0 : part.shape[0];
    }
    if (std::ranges::all_of(parts, [&](const LazyTensor& part) {
            return part.packed && joined.packed && part.packed->packing == joined.packed->packing;
        }))
        return unpacking(catPackedRows(parts), joined.shape, joined.file, joined.type);
    joined.packed.reset();
    joined.read = [parts, type = joined.type, shape = joined.shape] {
        at::Tensor whole = at::empty(shape, type);
        auto* next = static_cast<char*>(whole.data_ptr());
        for (const LazyTensor& part : parts)
            next =
                std::ranges::copy(bytesOf(part.type == type ? part.read() : cast(part.read(), type, part.file)), next)
                    .out;
        return whole;
    };
    return joined;
}

LazyTensor blockDiagonal(const std::vector<LazyTensor>& blocks) {
    LazyTensor joined{blocks.front().type, {0, 0}, blocks.front().file};
    for (const LazyTensor& block : blocks) {
        joined.type = at::promoteTypes(joined.type, block.type);
        joined.shape = {joined.shape[0] + block.shape.at(0), joined.shape[1] + block.shape.at(1)};
    }
    joined.read = [blocks, blank = LazyTensor::zeros(joined.shape, joined.type)] {
        at::Tensor whole = blank.read();
        auto* next = static_cast<char*>(whole.data_ptr());
        for (const LazyTensor& block : blocks) {
            const at::Tensor values = block.as(blank.type).read();
            const size_t rowBytes = values.size(1) * values.element_size();
            for (int64_t row = 0; row < values.size(0); ++row, next += whole.size(1) * whole.element_size())
                std::ranges::copy(bytesOf(values).substr(row * rowBytes, rowBytes), next);
            next += rowBytes;
        }
        return whole;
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
