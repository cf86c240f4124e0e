#pragma once

#include "core/error.h"
#include "data/caption.h"
#include "data/data_file.h"
#include "data/perceptual_hash.h"
#include "recipe/recipe.h"

#include <memory>

namespace burnish {

class Cache;

// How an image is fed, as its folder, a kohya config and the recipe say.
struct Treatment {
    int64_t repeats = 1;
    std::string fallback; // The caption, if it has none.
    std::string prefix;   // These two are joined to the caption as they are.
    std::string suffix;
    bool flip = false;
    bool randomCrop = false;
    bool isClass = false; // For prior preservation. It is no part of an epoch, but comes along with those that are.
    MaskSource masks = MaskSource::None;
    std::string maskFolder;
    CaptionSyntax syntax;
};

struct ImageFacts {
    std::string hash; // Of the file's bytes.
    Size size;        // Upright.
    PerceptualHash look;
};

struct DatasetImage {
    DataFile file;
    ImageFacts facts;
    std::string text;        // Its own caption as it was written, but tidy.
    std::string captionFile; // Where an edit goes, whether or not it exists. Empty in an archive.
    Treatment treatment;
    size_t source = 0; // Its place in the recipe's `data`.
    bool leftOut = false;
    bool heldOut = false;                     // Only validated on.
    std::shared_ptr<const DataFile> maskFile; // Null if the mask is the image's own alpha.
    std::string maskHash;                     // Of the file that holds it. Empty when all of the image counts.
    std::string captionFault; // Why its caption may be missing, and the remedy. It counts while there is no `text`.
    bool isFormat1 = false;   // A run of that format began with it, so it is read as it was then.

    uint32_t id() const; // The start of its hash.
    int64_t timesPerEpoch() const { return leftOut || heldOut || treatment.isClass ? 0 : treatment.repeats; }

    // Of its text or fallback, still with their wildcards. There is at least one.
    std::vector<std::string> alternatives() const;
    size_t expansionsOf(const std::string& alternative) const;
    std::string expand(const std::string& alternative, size_t expansion) const;
    // With its prefix, suffix and trigger.
    std::string complete(const std::string& expanded) const;
    // As they are trained, unless tags are shuffled. There is at least one.
    std::vector<std::string> captions() const;
    std::string caption() const { return complete(expand(alternatives().front(), 0)); }
    const std::string& textOrFallback() const { return text.empty() ? treatment.fallback : text; }
    bool hasCaption() const { return !textOrFallback().empty(); }
};

struct Dataset {
    std::vector<DatasetImage> images; // Each source's in turn, ordered by name.
    Findings findings;
    std::shared_ptr<Cache> cache; // Holds what has been unpacked from archives.

    // Refuses to leave none, or only regularisation images.
    void dropLeftOut();
    // Why no run may start: the captions would not be those that their author meant.
    std::optional<Error> refusal() const;

    // Images that are left out count in none of these.
    int64_t itemsPerEpoch() const;
    int64_t heldOutCount() const;
    int64_t classCount() const;
    int64_t uncaptionedCount() const;
    std::string fingerprint() const;
};

// "2 images added, 1 caption edited". Images are told apart by their content, wherever they are kept.
std::string describeEdits(const Dataset& before, const Dataset& after);

} // namespace burnish
