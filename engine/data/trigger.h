#pragma once

#include "data/dataset.h"

namespace burnish {

struct Trigger {
    std::string words; // Empty if there are none.
    bool isFromCaptions = false;
};

bool isShortAsTrigger(const std::string& words);
// The short tag that starts every one of them. Empty if there is none.
std::string commonLeadingTag(const std::vector<std::string>& captions);

// The first that a dataset is given, or else a short tag that starts every caption, as kohya's folders make.
Trigger triggerOf(const std::vector<DataSource>& sources, const Dataset& dataset);
// Those that need no trigger or have one, with it filled in as a caption's is.
std::vector<std::string> fillScenes(const std::vector<std::string>& scenes, const Trigger& trigger);

} // namespace burnish
