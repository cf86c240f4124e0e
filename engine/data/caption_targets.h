#pragma once

#include "data/dataset.h"

// Which images a captioning job is for.
namespace burnish {

struct CaptionTarget {
    DataFile image;
    std::string captionFile;
    std::string text;    // What its caption is now.
    std::string trigger; // What to call its subject or style. May be empty.
    size_t source = 0;   // An index into the recipe's `data`.
    bool isRegularisation = false;
};

struct CaptionTargets {
    std::vector<CaptionTarget> targets; // One for each caption file.
    // Of the images that are passed over:
    int64_t captioned = 0;
    int64_t inArchives = 0;
    int64_t edits = 0; // Their captions are instructions, which the image alone cannot give.
};

// Of the `chosen` images, or of all if there are none. Those that are left out are ignored.
CaptionTargets findCaptionTargets(const Dataset& dataset, bool overwrite, const std::vector<size_t>& chosen = {});
// Sentences on what was passed over. May be empty.
std::string describePassedOver(const CaptionTargets& found);

} // namespace burnish
