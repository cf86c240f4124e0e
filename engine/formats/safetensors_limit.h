#pragma once

#include <cstdint>

namespace burnish {

// The format's own limit. It is apart from safetensors.h for code that does not link LibTorch.
inline constexpr uint64_t maxSafetensorsHeaderBytes = 100'000'000;

} // namespace burnish
