#pragma once

#include "core/image.h"

#include <functional>
#include <string>
#include <string_view>

// The interface of libburnish_jxl.so, which alone links libjxl.
namespace burnish {

enum class JxlResult : std::uint8_t { Decoded, Truncated, Damaged, Hdr, Cmyk };

// Returns room for 8-bit RGB or RGBA. It may throw.
using AllocatePixels = std::function<uint8_t*(Size size, bool hasAlpha)>;

// The first frame, upright and not premultiplied. `profile` gets its ICC profile, unless it is in sRGB.
extern "C" JxlResult burnishDecodeJxl(std::string_view bytes, const AllocatePixels& allocate, std::string& profile);

} // namespace burnish
