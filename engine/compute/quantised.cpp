#include "compute/quantised.h"

#include "compute/fused/launch.h"
#include "compute/matmul.h"
#include "formats/packed_tensor.h"

#include <ATen/ATen.h>

#include <mutex>
#include <numeric>

namespace burnish {
namespace {

constexpr int64_t nf4BlockSize = 64;

const at::Tensor& quantiles() {
    static const at::Tensor values =
        at::tensor({-1.0F, -0.69619280F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.09105004F, 0.0F,
                    0.07958030F, 0.16093020F, 0.24611230F, 0.33791524F, 0.44070983F, 0.56261700F, 0.72295684F, 1.0F});
    return values;
}

// The codes and scales of each row, after any `columnScales`.
std::pair<at::Tensor, at::Tensor> quantiseRows(const at::Tensor& rows, const at::Tensor& columnScales,
                                               BaseFormat format) {
    const bool isInt8 = format == BaseFormat::Int8;
    const at::Tensor codes = at::empty(rows.sizes(), rows.options().dtype(isInt8 ? at::kChar : at::kFloat8_e4m3fn));
    const at::Tensor scales = at::empty({rows.size(0), 1}, rows.options().dtype(at::kFloat));
    launch({isInt8 ? Formula::QuantiseInt8 : Formula::QuantiseFp8,
            rows.scalar_type(),
            rows.size(0),
            {rows, columnScales},
            {codes, scales},
            {isInt8 ? 127.0F : 448.0F}});
    return {codes, scales};
}

at::Tensor multiplyCodes(const at::Tensor& left, const at::Tensor& right) {
    if (left.scalar_type() == at::kChar)
        return at::_int_mm(left, right);
    const at::Tensor one = at::ones({}, left.options().dtype(at::kFloat));
    return at::_scaled_mm(left, right, one, one, {}, {}, at::kFloat);
}

// It lives as long as a weight holds it. Its values are powers of two, so bf16 holds them exactly.
std::shared_ptr<const at::Tensor> rotationOn(at::Device device, int64_t size) {
    static std::mutex mutex;
    static std::map<std::pair<std::string, int64_t>, std::weak_ptr<const at::Tensor>> all;
    const std::scoped_lock lock(mutex);
    std::weak_ptr<const at::Tensor>& known = all[{device.str(), size}];
    std::shared_ptr<const at::Tensor> matrix = known.lock();
    if (!matrix)
        known = matrix = std::make_shared<at::Tensor>(hadamardMatrix(size).to(at::kBFloat16).to(device));
    return matrix;
}

} // namespace

bool Quantised::isWorthIt(at::IntArrayRef shape) {
    return std::min(shape[0], shape[1]) > 16 && c10::multiply_integers(shape) % nf4BlockSize == 0;
}

uint64_t Quantised::bytesFor(at::IntArrayRef shape, BaseFormat format) {
    const auto values = static_cast<uint64_t>(c10::multiply_integers(shape));
    return format == BaseFormat::Nf4 ? values / 2 + values / nf4BlockSize * sizeof(float)
                                     : values + shape[0] * sizeof(float);
}

Quantised::Quantised(const at::Tensor& weight, BaseFormat format) : m_format(format), m_shape(weight.sizes().vec()) {
    if (format != BaseFormat::Nf4) {
        std::tie(m_codes, m_scales) = quantiseRows(asRows(weight.flatten(1)), {}, format);
        return;
    }
    const at::Tensor blocks = weight.reshape({-1, nf4BlockSize});
    m_codes = at::empty({blocks.size(0), nf4BlockSize / 2}, at::kByte);
    m_scales = at::empty({blocks.size(0), 1});
    launch({Formula::QuantiseNf4,
            blocks.scalar_type(),
            blocks.size(0),
            {asRows(blocks), (quantiles().slice(0, 1) + quantiles().slice(0, 0, -1)) / 2},
            {m_codes, m_scales}});
    m_quantiles = quantiles();
}

Quantised::Quantised(const PackedValues& packed, at::IntArrayRef shape, at::Device device)
    : m_format(packed.packing.isInt8() ? BaseFormat::Int8 : BaseFormat::Stored), m_shape(shape.vec()),
      m_codes(packed.codes), m_scales(packed.scales), m_blocks(packed.packing.blocks),
      m_rotation(packed.packing.rotation > 0 ? rotationOn(device, packed.packing.rotation) : nullptr) {}

Quantised Quantised::rowsAt(const at::Tensor& indices) const {
    Quantised rows = moved([&](const at::Tensor& tensor) { return tensor.index_select(0, indices); });
    rows.m_shape.front() = indices.numel();
    return rows;
}

Quantised Quantised::moved(const std::function<at::Tensor(const at::Tensor&)>& move) const {
    Quantised copy = *this;
    for (at::Tensor* tensor : {&copy.m_codes, &copy.m_scales, &copy.m_quantiles})
        if (tensor->defined())
            *tensor = move(*tensor);
    return copy;
}

at::Tensor Quantised::values(at::ScalarType type) const {
    return m_blocks ? decodedBlocks(type) : rotated(dequantised(type));
}

// LibTorch has no operators for these, so without the fused kernels the host decodes them.
at::Tensor Quantised::decodedBlocks(at::ScalarType type) const {
    if (!usesFusedKernels(m_codes.device(), type))
        return PackedValues{{m_blocks}, m_codes.cpu()}.decode().to(type).view(m_shape).to(m_codes.device());
    const at::Tensor values = at::empty(m_shape, m_codes.options().dtype(type));
    launch({Formula::DequantiseGgml,
            type,
            m_codes.size(0),
            {m_codes},
            {values.flatten(1)},
            {static_cast<int>(m_blocks.value())}});
    return values;
}

// The rotation is its own inverse, so this serves for the weight, its input and that input's gradient.
at::Tensor Quantised::rotated(const at::Tensor& rows) const {
    if (!m_rotation)
        return rows;
    const c10::impl::ExcludeDispatchKeyGuard inOwnType(c10::autocast_dispatch_keyset);
    return burnish::matmul(rows.reshape({-1, m_rotation->size(0)}), *m_rotation).view(rows.sizes());
}

at::Tensor Quantised::dequantised(at::ScalarType type) const {
    if (!usesFusedKernels(m_codes.device(), type)) {
        const at::Tensor unscaled =
            m_format == BaseFormat::Nf4
                ? m_quantiles.to(type).index({at::stack({m_codes.div(16, "floor"), m_codes % 16}, 2).to(at::kInt)})
                : m_codes.to(type);
        return unscaled.flatten(1).mul_(m_scales).view(m_shape);
    }
    const at::Tensor values = at::empty(m_shape, m_scales.options().dtype(type));
    const int64_t rows = m_scales.size(0) / (m_format == BaseFormat::Nf4 ? std::gcd(m_scales.size(0), 32) : 1);
    const auto inRows = [rows](const at::Tensor& tensor) { return tensor.view({rows, -1}); };
    if (m_format == BaseFormat::Nf4)
        launch(
            {Formula::DequantiseNf4, type, rows, {inRows(m_codes), inRows(m_scales), m_quantiles}, {inRows(values)}});
    else
        launch({m_format == BaseFormat::Int8 ? Formula::DequantiseInt8 : Formula::DequantiseFp8,
                type,
                rows,
                {m_codes, m_scales, {}, {}},
                {inRows(values)}});
    return values;
}

// The limits are cuBLASLt's.
bool Quantised::canMultiply(const at::Tensor& rows) const {
    return matmulFor(m_format) != Matmul::Plain && usesFusedKernels(rows) && rows.size(0) > 16 &&
           m_codes.size(0) % 16 == 0 && m_codes.size(1) % 16 == 0;
}

at::Tensor Quantised::forward(const at::Tensor& rows, const at::Tensor& addend) const {
    return multiply(rotated(rows), addend, true);
}

at::Tensor Quantised::backward(const at::Tensor& rows, const at::Tensor& addend) const {
    if (!m_rotation)
        return multiply(rows, addend, false);
    const at::Tensor product = rotated(multiply(rows, {}, false));
    return addend.defined() ? addend.add_(product) : product;
}

// The weight's scales belong to the outputs. Backward they lie along the sum, so they go into the gradient first.
at::Tensor Quantised::multiply(const at::Tensor& rows, const at::Tensor& addend, bool isForward) const {
    const at::Tensor weightScales = m_scales.view(-1);
    const auto [codes, scales] = quantiseRows(rows, isForward ? at::Tensor() : weightScales, m_format);
    at::Tensor right = isForward ? m_codes.t() : m_codes;
    if (!right.is_cpu()) // cuBLASLt wants it column-major.
        right = right.t().contiguous().t();

    const bool isMatrix = addend.defined() && addend.dim() == 2;
    const at::Tensor output = isMatrix ? addend : at::empty({rows.size(0), right.size(1)}, rows.options());
    const int64_t parts = 1 + output.numel() * int64_t{sizeof(float)} / sumsBytes;
    for (int64_t part = 0; part < parts; ++part) {
        const auto partOf = [&](const at::Tensor& tensor) {
            return tensor.slice(0, rows.size(0) * part / parts, rows.size(0) * (part + 1) / parts);
        };
        const at::Tensor sums = multiplyCodes(partOf(codes), right);
        launch({m_format == BaseFormat::Int8 ? Formula::DequantiseInt32 : Formula::DequantiseFp32,
                rows.scalar_type(),
                sums.size(0),
                {sums, partOf(scales), isForward ? weightScales : at::Tensor(), isMatrix ? partOf(addend) : addend},
                {partOf(output)}});
    }
    return output;
}

} // namespace burnish
