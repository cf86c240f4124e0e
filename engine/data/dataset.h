#pragma once

#include "core/error.h"
#include "data/caption.h"
#include "data/data_file.h"
#include "data/perceptual_hash.h"
#include "recipe/recipe.h"

#include <memory>

namespace burnish {

class Cache;

// Per-image settings, from its folder's name, a kohya config and the recipe.
struct ImageSettings {
    int64_t repeats = 1;
    std::string fallback; // The caption, if it has none.
    std::string prefix;   // Both are concatenated with no separator.
    std::string suffix;
    bool flip = false;
    bool randomCrop = false;
    bool isRegularisation = false; // For prior preservation: it is added to batches, and not counted in an epoch.
    MaskSource masks = MaskSource::None;
    std::string maskFolder;
    CaptionSyntax syntax;
};

struct ImageInfo {
    std::string hash; // Of the file's bytes.
    Size size;        // After Exif rotation.
    PerceptualHash perceptualHash;
};

struct DatasetImage {
    DataFile file;
    ImageInfo info;
    std::string text;        // The caption file's text, with whitespace normalised.
    std::string captionFile; // Where an edit goes, whether or not it exists. Empty in an archive.
    ImageSettings imageSettings;
    size_t source = 0; // An index into the recipe's `data`.
    bool leftOut = false;
    bool heldOut = false;                     // In the validation set.
    std::shared_ptr<const DataFile> maskFile; // Null if the mask is the image's own alpha.
    std::string maskHash;                     // Of the mask's file. Empty if there is no mask.
    std::string captionError; // Why its caption may be missing, and the remedy. Ignored unless `text` is empty.
    bool isFormat1 = false;   // Read by the rules of run format 1.
    std::vector<DatasetImage> references; // The images that it is an edit of. Each has only a `file` and its `info`.

    uint32_t id() const; // The start of its hash, mixed with its references'.
    int64_t repeatsPerEpoch() const {
        return leftOut || heldOut || imageSettings.isRegularisation ? 0 : imageSettings.repeats;
    }

    // The alternative captions of its text or fallback, before wildcard expansion. Never empty.
    std::vector<std::string> alternatives() const;
    size_t expansionsOf(const std::string& alternative) const;
    std::string expand(const std::string& alternative, size_t expansion) const;
    // Adds the prefix, suffix and trigger.
    std::string finalise(const std::string& expanded) const;
    // Every final caption, before tag shuffling. Never empty.
    std::vector<std::string> captions() const;
    std::string caption() const { return finalise(expand(alternatives().front(), 0)); }
    const std::string& textOrFallback() const { return text.empty() ? imageSettings.fallback : text; }
    bool hasCaption() const { return !textOrFallback().empty(); }
};

struct Dataset {
    std::vector<DatasetImage> images; // Ordered by source, then by name.
    Findings findings;
    std::shared_ptr<Cache> cache; // Pins the unpacked archives.

    // Throws if no image remains, or only regularisation images.
    void dropLeftOut();
    // An error that blocks training, because captions would be missing or wrong.
    std::optional<Error> refusal() const;

    // These ignore images that are left out.
    int64_t countWithRepeats() const; // Of training images. An `Epoch` also counts resolutions and shares.
    int64_t heldOutCount() const;
    int64_t regularisationCount() const;
    int64_t uncaptionedCount() const;
    std::string fingerprint() const;
};

// "2 images added, 1 caption edited". Images are matched by content hash, not by path.
std::string describeEdits(const Dataset& before, const Dataset& after);

} // namespace burnish
