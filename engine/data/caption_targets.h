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

    bool lacksTrigger() const { return trigger.empty() && !isRegularisation; }
};

struct CaptionTargets {
    std::vector<CaptionTarget> targets; // One for each caption file.
    std::string likelyTrigger;          // A tag that starts all existing captions, if some target has no trigger.
    // Of the images that are passed over:
    int64_t captioned = 0;
    int64_t inArchives = 0;
    int64_t withReferences = 0; // Their captions are instructions, which the image alone cannot give.
};

// Of the `chosen` images, or of all if there are none. Those that are left out are ignored, and so are regularisation
// images that have their class as a caption.
CaptionTargets findCaptionTargets(const Dataset& dataset, bool overwrite, const std::vector<size_t>& chosen = {});
// With these words for each that lacks a trigger.
std::vector<CaptionTarget> withDefaultTrigger(std::vector<CaptionTarget> targets, const std::string& words);
// Sentences on what was passed over. May be empty.
std::string describePassedOver(const CaptionTargets& found);

} // namespace burnish
