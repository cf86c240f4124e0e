#pragma once

#include "data/sources/caption_pairing.h"

namespace burnish {

// One of the `[[datasets.subsets]]` of a dataset TOML.
struct KohyaSubset {
    fs::path folder;
    fs::path table; // Empty unless it has a `metadata_file`.
    std::string captionExtension;
    ImageSettings imageSettings;
};

struct KohyaConfig {
    std::vector<KohyaSubset> subsets;
    Findings findings;
};

// Empty if the file is some other TOML.
KohyaConfig readKohyaConfig(const DataFile& file);

// Reads repeats and a fallback caption from the nearest folder named like `10_name class`. `top` is the name of the
// source's folder. Except in format 1, a numbered folder among ordinary ones, such as `12_birthday`, is ordinary too.
void applyKohyaFolders(ImageCandidates& found, const std::string& top, const PairingRules& rules);

} // namespace burnish
