#include "core/hash.h"

#include <xxhash.h>

namespace burnish {

Hasher::Hasher() : m_state(XXH3_createState(), XXH3_freeState) {
    XXH3_128bits_reset(m_state.get());
}

Hasher& Hasher::add(std::string_view bytes) {
    XXH3_128bits_update(m_state.get(), bytes.data(), bytes.size());
    return *this;
}

std::string Hasher::hex() const {
    XXH128_canonical_t digest;
    XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(m_state.get()));
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const unsigned char byte : digest.digest)
        text += {digits[byte / 16], digits[byte % 16]};
    return text;
}

uint64_t hash64(std::string_view bytes) {
    return XXH3_64bits(bytes.data(), bytes.size());
}

} // namespace burnish
