#pragma once

#include "models/files/pipeline.h"

// The files that go with a lone FLUX transformer, which lie beside it or in ComfyUI's folders.
namespace burnish {

// The safetensors file with the first of these stems that is found. Empty if there is none.
fs::path companionOf(const fs::path& file, const std::vector<std::string>& stems);
// Burnish does not bring Qwen3's along, but the encoder's own folder may hold it, and ComfyUI does. Empty if neither.
fs::path qwenTokenizerNear(const fs::path& encoder);

// Names them in its settings, so that a run keeps to them.
void nameFoundFiles(Pipeline& pipeline);
// A part that is no longer at its path has moved with the base, if a file of its name lies where Burnish looks.
ModelSettings withMovedFiles(ModelSettings settings, const fs::path& base);

} // namespace burnish
