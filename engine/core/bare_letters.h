#pragma once

#include "core/text.h"

namespace burnish {

// Its letters and digits in lower case, so that "Z-Image_Turbo" and "zImageTurbo" are one name.
inline std::string bareLetters(const std::string& text) {
    std::string bare = asciiLower(text);
    std::erase_if(bare, [](unsigned char letter) { return std::isalnum(letter) == 0; });
    return bare;
}

} // namespace burnish
