#include "caption/captioner_check.h"

#include "core/text.h"
#include "data/caption.h"
#include "hub/caption_models.h"
#include "nn/tokenizers/regex.h"

#include <cmath>

namespace burnish {
namespace {

Image redDisc() {
    constexpr int64_t side = 448;
    Image image{{side, side}};
    for (int64_t row = 0; row < side; ++row) {
        for (int64_t column = 0; column < side; ++column) {
            const uint8_t greenAndBlue = std::hypot(2 * row - side, 2 * column - side) < 0.7 * side ? 0 : 255;
            image.rgb.insert(image.rgb.end(), {255, greenAndBlue, greenAndBlue});
        }
    }
    return image;
}

bool mentions(const std::string& caption, const char* words) {
    return Regex(concat("(?i)\\b(?:", words, ")\\b"), {}).split(caption).size() > 1;
}

bool describesRedDisc(const std::string& caption, bool isTags) {
    constexpr size_t maxTags = 40; // A broken tagger gives thousands, and so the right ones too.
    if (isTags)
        return tagsOf(caption).size() <= maxTags &&
               mentions(caption, "no humans|simple background|white background|circle|red theme");
    return mentions(caption, "red") && mentions(caption, "circle|circular|round|dot|dis[ck]|ball|sphere|sun|flag");
}

} // namespace

void requireSoundCaptioner(Captioner& captioner, const std::string& name, const CancelCheck& checkCancelled) {
    const CaptionQuery query{redDisc(), "Describe the shape in this image and its color, in one sentence."};
    std::string caption;
    captioner.caption({&query, 1},
                      {.maxTokens = 48, .threshold = defaultTagThreshold, .checkCancelled = checkCancelled},
                      [&](size_t, const CaptionResult& result) { caption = std::get<std::string>(result); });
    if (describesRedDisc(caption, captioner.writesTags()))
        return;
    throw Error(ErrorKind::Failure, concat(name, " failed its check: shown a red circle, it did not say so."),
                concat("Its file may be incomplete. Choose another model, such as ", smolVlmId, "."),
                {{"model", smolVlmId}});
}

} // namespace burnish
