#include "compute/precision.h"

#include <ATen/autocast_mode.h>
#include <cassert>

namespace burnish {

Autocast::Autocast(at::Device device, Precision precision) : m_device(device.type()) {
    assert(!at::autocast::is_autocast_enabled(m_device));
    if (precision != Precision::Bf16 && precision != Precision::Fp16)
        return;
    at::autocast::set_autocast_dtype(m_device, precision == Precision::Bf16 ? at::kBFloat16 : at::kHalf);
    at::autocast::set_autocast_enabled(m_device, true);
}

Autocast::~Autocast() {
    at::autocast::set_autocast_enabled(m_device, false);
    at::autocast::clear_cache();
}

} // namespace burnish
