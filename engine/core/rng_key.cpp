#include "core/rng_key.h"

#include <array>
#include <cmath>
#include <xxhash.h>

namespace burnish {

uint64_t RngKey::bits(Purpose purpose) const {
    const std::array<int64_t, 4> words{seed, step, index, static_cast<int64_t>(purpose)};
    return XXH3_64bits(words.data(), sizeof words);
}

double RngKey::uniform(Purpose purpose) const {
    return std::ldexp(static_cast<double>(bits(purpose) >> 11U), -53);
}

} // namespace burnish
