#pragma once

#include "data/dataset.h"

namespace burnish {

struct Trigger {
    std::string words; // Empty if there are none.
    bool isFromCaptions = false;
};

// The first that a dataset is given, or else a short tag that starts every caption, as kohya's folders make.
Trigger triggerOf(const std::vector<DataSource>& sources, const Dataset& dataset);
// Those that need no trigger or have one, with it filled in as a caption's is.
std::vector<std::string> fillScenes(const std::vector<std::string>& scenes, const Trigger& trigger);

} // namespace burnish
