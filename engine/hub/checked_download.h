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

// Where the part that has arrived is kept.
fs::path incompleteOf(const fs::path& target);

// Resumes from that part, and gives the file its name only once the checksum agrees. Throws DownloadFailure.
void downloadChecked(const RemoteFile& file, const fs::path& target,
                     const std::function<void(uint64_t bytesDone)>& onProgress);

} // namespace burnish
