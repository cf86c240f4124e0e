#pragma once

#include "formats/config_file.h"
#include "models/networks/transformer.h"

namespace burnish {

// One resolution of the UNet, which the way down and the way up both pass.
struct UnetLevel {
    int64_t channels = 0;
    int64_t resnets = 0; // On the way down; the way up has one more.
    bool attendsDown = false;
    bool attendsUp = false;
    TransformerConfig transformer;
};

struct UnetConfig {
    explicit UnetConfig(const ConfigFile& file);

    int64_t timeWidth() const { return 4 * levels.front().channels; }

    int64_t inChannels;
    int64_t outChannels;
    int64_t textWidth;
    int64_t sampleSize;
    Grouping grouping;
    bool cosinesFirst;
    double frequencyShift;
    bool hasMiddle;
    std::vector<UnetLevel> levels; // The finest first.
};

} // namespace burnish
