#pragma once

#include "core/error.h"
#include "core/image.h"
#include "hub/http_download.h"

#include <span>
#include <variant>
#include <vector>

namespace burnish {

inline constexpr double defaultTagThreshold = 0.35; // As in sd-scripts.

struct CaptionQuery {
    Image image;
    std::string instruction;
    std::string opening; // The words that the caption should start with, where a model can be made to.
};

struct CaptionOptions {
    int64_t maxTokens = 0;
    double threshold = 0; // A tagger's least probability.
    CancelCheck checkCancelled;
};

// A caption, which is empty if the model gave none, or an error that concerns that image alone.
using CaptionResult = std::variant<std::string, Error>;

// A model that describes images, in this process or behind a server. For one thread at a time.
class Captioner {
public:
    using OnCaption = std::function<void(size_t query, const CaptionResult&)>;

    Captioner() = default;
    virtual ~Captioner() = default;
    Captioner(const Captioner&) = delete;
    Captioner& operator=(const Captioner&) = delete;

    virtual int64_t maxSide() const = 0; // Of the images that it is given. More pixels would be of no use to it.
    virtual size_t maxBatchSize() const = 0;
    virtual bool writesTags() const { return false; }
    // Whether it has been tried with its real weights. See requireSoundCaptioner.
    virtual bool isProven() const = 0;
    // Calls `onCaption` for each query as soon as it is done, in any order.
    virtual void caption(std::span<const CaptionQuery> queries, const CaptionOptions& options,
                         const OnCaption& onCaption) = 0;
};

} // namespace burnish
