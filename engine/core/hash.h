#pragma once

#include "core/files.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace burnish {

// XXH3-128, for checksums and cache keys. Not cryptographic.
class Hasher {
public:
    Hasher();
    Hasher& add(std::string_view bytes);
    // Hashes the file's first `bytes` in chunks of 1 MiB. `onChunk` sees each, and may throw to cancel.
    Hasher& add(const File& file, uint64_t bytes, const std::function<void(std::string_view)>& onChunk);
    std::string hex() const;

private:
    std::shared_ptr<XXH3_state_s> m_state;
};

std::string hexOf(std::span<const uint8_t> bytes);

uint64_t hash64(std::string_view bytes);
// `onChunk` is called after each MiB, and may throw to cancel.
std::string hashOfFile(const fs::path& path, const std::function<void()>& onChunk = {});
// 16 random hex digits.
std::string randomId();

} // namespace burnish
