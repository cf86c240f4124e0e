#include "core/hash.h"

#include <random>
#include <xxhash.h>

namespace burnish {

Hasher::Hasher() : m_state(XXH3_createState(), XXH3_freeState) {
    XXH3_128bits_reset(m_state.get());
}

Hasher& Hasher::add(std::string_view bytes) {
    XXH3_128bits_update(m_state.get(), bytes.data(), bytes.size());
    return *this;
}

Hasher& Hasher::add(const File& file, uint64_t bytes, const std::function<void(std::string_view)>& onChunk) {
    constexpr uint64_t chunkBytes = 1024UL * 1024;
    std::string chunk;
    for (uint64_t offset = 0; offset < bytes; offset += chunk.size()) {
        chunk.resize(std::min(chunkBytes, bytes - offset));
        file.read(offset, chunk);
        add(chunk);
        onChunk(chunk);
    }
    return *this;
}

std::string Hasher::hex() const {
    XXH128_canonical_t digest;
    XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(m_state.get()));
    return hexOf(digest.digest);
}

std::string hexOf(std::span<const uint8_t> bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const uint8_t byte : bytes)
        text += {digits[byte / 16], digits[byte % 16]};
    return text;
}

uint64_t hash64(std::string_view bytes) {
    return XXH3_64bits(bytes.data(), bytes.size());
}

std::string hashOfFile(const fs::path& path, const std::function<void()>& onChunk) {
    const File file(path, File::Mode::Read);
    const auto poll = [&](std::string_view) {
        if (onChunk)
            onChunk();
    };
    return Hasher().add(file, file.size(), poll).hex();
}

std::string randomId() {
    std::random_device source;
    return Hasher().add(std::to_string(source())).add(std::to_string(source())).hex().substr(0, 16);
}

} // namespace burnish
