#pragma once

#include <string>

namespace burnish {

// What a captioning model has said of an image.
struct ModelReply {
    std::string text;    // It may end inside a character.
    bool wasCut = false; // At the limit of tokens.
};

// The reply as a caption on one line: without reasoning, Markdown, an opening such as "The image shows", sentences that
// it repeats, or one that was cut short. Empty if nothing is left, or if the model has declined.
std::string captionFrom(const ModelReply& reply);

} // namespace burnish
