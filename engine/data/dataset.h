#pragma once

#include "data/data_file.h"
#include "data/look.h"

#include <memory>

namespace burnish {

class Cache;

// How a picture is fed, as its folder, a kohya config and the recipe say.
struct Treatment {
    int64_t repeats = 1;
    std::string fallback; // The caption, if it has none.
    std::string prefix;   // These two are joined to the caption as they are.
    std::string suffix;
    bool flip = false;
    bool randomCrop = false;
};

struct PictureFacts {
    std::string hash; // Of the file's bytes.
    Size size;        // Upright.
    Look look;
};

struct DatasetPicture {
    DataFile file;
    PictureFacts facts;
    std::string text;        // Its own caption: a line for each alternative, none of them blank.
    std::string captionFile; // Where an edit goes, whether or not it exists. Empty in an archive.
    Treatment treatment;
    size_t source = 0; // Its place in the recipe's `data`.
    bool leftOut = false;
    bool heldOut = false; // Only validated on.

    uint32_t id() const; // The start of its hash.
    int64_t timesPerEpoch() const { return leftOut || heldOut ? 0 : treatment.repeats; }

    // As they are trained, unless tags are shuffled. There is at least one.
    std::vector<std::string> captions() const;
    std::string caption() const { return captions().front(); }
    const std::string& textOrFallback() const { return text.empty() ? treatment.fallback : text; }
    bool hasCaption() const { return !textOrFallback().empty(); }
};

struct Dataset {
    std::vector<DatasetPicture> pictures; // Each source's in turn, ordered by name.
    Findings findings;
    std::shared_ptr<Cache> cache; // Holds what has been unpacked from archives.

    // Refuses to leave none.
    void dropLeftOut();

    // Pictures that are left out count in none of these.
    int64_t itemsPerEpoch() const;
    int64_t heldOutCount() const;
    int64_t uncaptionedCount() const;
    std::string fingerprint() const;
};

// "2 pictures added, 1 caption edited". Pictures are told apart by their content, wherever they are kept.
std::string describeEdits(const Dataset& before, const Dataset& after);

} // namespace burnish
