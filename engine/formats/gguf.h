#pragma once

#include "formats/safetensors.h"

namespace burnish {

// A GGUF file of version 2 or 3, whose header has been checked against its size.
struct GgufFile {
    explicit GgufFile(const fs::path& path);

    // With the shapes that ComfyUI-GGUF has recorded, and for a text encoder with transformers' names in place of
    // llama.cpp's. The quantised ones are packed.
    LazyTensors tensors;
    Metadata metadata; // Only what is text.
};

} // namespace burnish
