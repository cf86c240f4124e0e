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

// XXH3-128: finds damage and tells contents apart, but is no defence against forgery.
class Hasher {
public:
    Hasher();
    Hasher& add(std::string_view bytes);
    // The file's first `bytes`, a megabyte at a time. `onChunk` sees each, and may throw to abandon the work.
    Hasher& add(const File& file, uint64_t bytes, const std::function<void(std::string_view)>& onChunk);
    std::string hex() const;

private:
    std::shared_ptr<XXH3_state_s> m_state;
};

std::string hexOf(std::span<const uint8_t> bytes);

uint64_t hash64(std::string_view bytes);
// `onChunk` is called after each megabyte, and may throw to abandon the work.
std::string hashOfFile(const fs::path& path, const std::function<void()>& onChunk = {});
// Differs at every call, in every process.
std::string randomId();

} // namespace burnish
