#include "formats/packed_tensor.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

void decodeBlocks(GgmlType type, const at::Tensor& codes, const at::Tensor& values) {
    const auto runs = static_cast<int>(values.size(1) / ggml::runLength);
    auto* next = values.data_ptr<float>();
    for (int64_t row = 0; row < values.size(0); ++row) {
        const uint8_t* blocks = codes.const_data_ptr<uint8_t>() + row * codes.size(1);
        for (int run = 0; run < runs; ++run, next += ggml::runLength)
            ggml::decodeRun(type, blocks, run, [next](auto valueAt) {
                for (int i = 0; i < ggml::runLength; ++i)
                    next[i] = valueAt(i);
            });
    }
}

} // namespace

std::string Packing::name() const {
    for (const auto& [name, type] : ggmlTypes())
        if (type == blocks)
            return name;
    return rotation > 0 ? "int8_convrot" : "int8";
}

uint64_t Packing::bytesFor(const Shape& shape) const {
    const int64_t values = c10::multiply_integers(shape);
    if (!blocks)
        return values + shape.front() * sizeof(float);
    return values / ggml::blockSizeOf(*blocks).values * ggml::blockSizeOf(*blocks).bytes;
}

at::Tensor PackedValues::decode() const {
    if (packing.blocks) {
        const ggml::BlockSize block = ggml::blockSizeOf(*packing.blocks);
        const at::Tensor values = at::empty({codes.size(0), codes.size(1) / block.bytes * block.values});
        decodeBlocks(*packing.blocks, codes, values);
        return values;
    }
    const c10::impl::ExcludeDispatchKeyGuard inFp32(c10::autocast_dispatch_keyset);
    const at::Tensor values = codes.to(at::kFloat).mul_(scales);
    return packing.rotation == 0
               ? values
               : values.view({-1, packing.rotation}).mm(hadamardMatrix(packing.rotation)).view(codes.sizes());
}

// Only a block's factors in fp16 can fail to be finite, and then none of its values is.
bool PackedValues::isFinite() const {
    if (!packing.blocks)
        return scales.isfinite().all().item<bool>();
    bool isSound = true;
    for (int64_t start = 0; start < codes.numel(); start += ggml::blockSizeOf(*packing.blocks).bytes)
        ggml::decodeRun(*packing.blocks, codes.const_data_ptr<uint8_t>() + start, 0,
                        [&](auto valueAt) { isSound &= std::isfinite(valueAt(0)); });
    return isSound;
}

LazyTensor unpacking(PackedTensor packed, Shape shape, fs::path file, at::ScalarType type) {
    const auto shared = std::make_shared<const PackedTensor>(std::move(packed));
    const LazyTensor exact{at::kFloat, shape, file, [=] { return shared->read().decode().view(shape); }};
    return {type, std::move(shape), std::move(file), exact.as(type).read, shared};
}

const std::map<std::string, GgmlType>& ggmlTypes() {
    using enum GgmlType;
    static const std::map<std::string, GgmlType> types{
        {"Q4_0", Q40}, {"Q4_1", Q41}, {"Q5_0", Q50}, {"Q5_1", Q51}, {"Q8_0", Q80},     {"Q2_K", Q2K},
        {"Q3_K", Q3K}, {"Q4_K", Q4K}, {"Q5_K", Q5K}, {"Q6_K", Q6K}, {"IQ4_NL", Iq4Nl}, {"IQ4_XS", Iq4Xs}};
    return types;
}

at::Tensor hadamardMatrix(int64_t size) {
    const at::Tensor ofFour = 0.5 - at::eye(4).flip(0);
    at::Tensor matrix = ofFour;
    while (matrix.size(0) < size)
        matrix = at::kron(matrix, ofFour);
    return matrix;
}

} // namespace burnish
