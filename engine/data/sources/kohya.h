#pragma once

#include "data/sources/pairing.h"

namespace burnish {

// One of the `[[datasets.subsets]]` of a dataset TOML.
struct KohyaSubset {
    fs::path folder;
    fs::path table; // Empty unless it has a `metadata_file`.
    std::string captionExtension;
    Treatment treatment;
};

struct KohyaConfig {
    std::vector<KohyaSubset> subsets;
    Findings findings;
};

// Has neither subsets nor findings if the file is some other TOML.
KohyaConfig readKohyaConfig(const DataFile& file);

// Takes repeats and a fallback caption from the nearest folder that is named like `10_name class`. `top` is the name of
// the folder that the images' names start from. One that stands among ordinary folders, as `12_birthday` may, is
// ordinary too, except in format 1.
void applyKohyaFolders(Candidates& found, const std::string& top, const PairingRules& rules);

} // namespace burnish
