#include "compute/fused/launch.h"

#include "compute/backend.h"
#include "compute/meta_trace.h"

#include <ATen/ATen.h>
#include <ATen/ceil_div.h>
#include <atomic>

namespace burnish {
namespace {

std::atomic<bool>& isEnabledOn(at::Device device) {
    static std::array<std::atomic<bool>, 128> byIndex{};
    return byIndex.at(device.has_index() ? device.index() : 0);
}

// As formulas::Matrix is laid out.
struct RawMatrix {
    const void* values = nullptr;
    int64_t stride = 0;
    int rows = 0;
    int columns = 0;
};

RawMatrix rawMatrixOf(const at::Tensor& tensor) {
    if (!tensor.defined())
        return {};
    TORCH_INTERNAL_ASSERT(tensor.dim() <= 2 && (tensor.stride(-1) == 1 || tensor.size(-1) == 1));
    const bool isVector = tensor.dim() == 1;
    return {tensor.const_data_ptr(), isVector ? 0 : tensor.stride(0), isVector ? 1 : static_cast<int>(tensor.size(0)),
            static_cast<int>(tensor.size(-1))};
}

} // namespace

std::vector<std::byte> KernelCall::arguments() const {
    std::vector<std::byte> bytes;
    const auto append = [&](const auto& value) {
        std::ranges::copy(std::as_bytes(std::span(&value, 1)), std::back_inserter(bytes));
    };
    for (const Tensors* tensors : {&inputs, &outputs})
        for (const at::Tensor& tensor : *tensors)
            append(rawMatrixOf(tensor));
    for (const auto& number : numbers)
        std::visit(append, number);
    bytes.resize(at::round_up(bytes.size(), alignof(RawMatrix)));
    return bytes;
}

void launch(const KernelCall& call) {
    const at::Device device = call.outputs.front().device();
    if (device.is_cpu())
        launchOnHost(call);
    else if (device.is_meta())
        MetaTrace::count({});
    else
        backendOf(device).launch(call);
}

// Disabling oneDNN disables them on the CPU, as the self-test's reference needs.
bool usesFusedKernels(at::Device device, at::ScalarType type) {
    if (type != at::kFloat && type != at::kBFloat16 && type != at::kHalf)
        return false;
    return device.is_cpu() ? at::globalContext().userEnabledMkldnn() : device.is_meta() || isEnabledOn(device);
}

void enableFusedKernels(at::Device device, bool isOn) {
    isEnabledOn(device) = isOn;
}

at::Tensor asRows(const at::Tensor& tensor) {
    const at::Tensor rows = tensor.reshape({-1, tensor.size(-1)});
    return rows.stride(1) == 1 && rows.stride(0) >= rows.size(1) ? rows : rows.contiguous();
}

} // namespace burnish
