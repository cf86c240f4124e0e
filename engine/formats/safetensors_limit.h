#pragma once

#include <cstdint>

namespace burnish {

// As the format has it. It is apart from safetensors.h so that code without tensors can read it.
inline constexpr uint64_t maxSafetensorsHeaderBytes = 100'000'000;

} // namespace burnish
