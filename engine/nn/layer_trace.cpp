#include "nn/layer_trace.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

thread_local LayerTrace* activeTrace = nullptr; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

} // namespace

LayerTrace::LayerTrace() {
    activeTrace = this;
}

LayerTrace::~LayerTrace() {
    activeTrace = nullptr;
}

at::Tensor LayerTrace::record(const std::string& layer, at::Tensor output) {
    if (activeTrace != nullptr)
        activeTrace->m_visits.push_back({layer, output.to(at::kFloat).square().sum().isfinite().item<bool>()});
    return output;
}

} // namespace burnish
