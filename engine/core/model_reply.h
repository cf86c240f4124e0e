#pragma once

#include <string>

namespace burnish {

// What a captioning model has said of an image.
struct ModelReply {
    std::string text;    // It may end inside a character.
    bool wasCut = false; // At the limit of tokens.
};

} // namespace burnish
