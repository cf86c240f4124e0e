#pragma once

#include "core/error.h"
#include "formats/pickle.h"
#include "formats/torch_file.h"

namespace burnish {

using Storages = std::map<std::string, StoredBytes, std::less<>>;

// Gives PyTorch's meaning to the values of a pickle. The tree is of a limited size and depth, whatever they share.
TorchFile rebuildObjects(const Pickled& root, const Storages& storages, const fs::path& path);

// Of the persistent id ("storage", type, key, device, count).
std::string_view storageKey(const Pickled& id);
Error damagedTorchFile(const fs::path& path, const std::string& cause);

} // namespace burnish
