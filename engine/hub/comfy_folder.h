#pragma once

#include "core/files.h"

namespace burnish {

// The folder that holds ComfyUI's `models`, from any that a user may point to: itself, one inside it, or the one that a
// portable ComfyUI was unpacked to. Throws if there is none.
fs::path findComfyFolder(const fs::path& given);

} // namespace burnish
