#include "core/cuda_libraries.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/installation.h"
#include "core/text.h"

#include <regex>

namespace burnish {

uint64_t CudaLibraries::downloadBytes() const {
    uint64_t bytes = 0;
    for (const PinnedWheel& wheel : wheels)
        bytes += wheel.bytes;
    return bytes;
}

CudaLibraries pinnedCudaLibraries() {
    constexpr uint64_t maxListBytes = 64UL << 10U;
    const fs::path list = pluginsFolder() / "cuda-libraries.txt";
    const std::regex pin(R"(([-\w]+)==\S+ --hash=sha256:([0-9a-f]{64}) +# (\d{1,12}) bytes)");
    CudaLibraries libraries;
    Hasher identity;
    for (const std::string& line : split(isFile(list) ? readFile(list, maxListBytes) : "", '\n')) {
        if (line.empty() || line.starts_with('#'))
            continue;
        std::smatch parts;
        if (!std::regex_match(line, parts, pin))
            throw failure(concat(list, " is damaged: `", line, "` pins no library."), "Install Burnish again.");
        libraries.wheels.push_back({parts[1], parts[2], std::stoull(parts[3])});
        identity.add(libraries.wheels.back().sha256);
    }
    libraries.folder = userCacheFolder() / ("cuda-" + identity.hex().substr(0, 12));
    return libraries;
}

} // namespace burnish
