#pragma once

#include "formats/torch_value_tree.h"

namespace burnish {

// What a torch.save file holds. Nothing in it is executed, and its tensors stay where they are until they are read.
struct TorchFile {
    SavedValue root;
    std::vector<std::string> notes; // Sentences on what was skipped.
};

// Whether a file that begins with these 32 bytes is a zip file, or has the layout from before PyTorch 1.6.
bool beginsAsTorchFile(std::string_view start);
TorchFile readTorchFile(const fs::path& path);

// Writes and syncs a plain state dict for torch.load(weights_only=True), with one tensor in memory at a time.
void writeTorchFile(const fs::path& path, const LazyTensors& tensors);

} // namespace burnish
