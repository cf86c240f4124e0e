#include "nn/nan_trace.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

thread_local NanTrace* activeTrace = nullptr; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

} // namespace

NanTrace::NanTrace() {
    activeTrace = this;
}

NanTrace::~NanTrace() {
    activeTrace = nullptr;
}

at::Tensor NanTrace::record(const std::string& layer, at::Tensor output) {
    if (activeTrace != nullptr)
        activeTrace->m_visits.push_back({layer, output.to(at::kFloat).square().sum().isfinite().item<bool>()});
    return output;
}

} // namespace burnish
