#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace burnish {

// Called several times a second, even while nothing arrives. It may throw to abandon the download.
using DownloadProgress = std::function<void(uint64_t bytesDone)>;

// The first `count` bytes at `url`. `remedy` goes into the error if they cannot be had.
std::string downloadStart(const std::string& url, uint64_t count, const DownloadProgress& onProgress,
                          const std::string& remedy);

} // namespace burnish
