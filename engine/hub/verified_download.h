#pragma once

#include "core/files.h"

#include <functional>

namespace burnish {

struct RemoteFile {
    std::string title; // For messages.
    std::string url;
    uint64_t bytes = 0;
    std::string checksum; // SHA-256, or the SHA-1 of a Git blob.
};

// The path of the partial download.
fs::path incompleteOf(const fs::path& target);

// Resumes a partial download, and renames it to `target` once the checksum matches. Throws DownloadFailure.
void downloadChecked(const RemoteFile& file, const fs::path& target,
                     const std::function<void(uint64_t bytesDone)>& onProgress);

} // namespace burnish
