#pragma once

#include "data/sources/caption_pairing.h"

namespace burnish {

// Pairs each image with the caption file of the same name. Returns the unpaired files.
std::vector<DataFile> assignSidecars(std::vector<ImageCandidate>& images, std::vector<DataFile> files,
                                     const PairingRules& rules, Findings& findings);

// Pairs the remaining images with files in a folder like `captions`, beside them or beside their folder. Removes those
// from `files`.
void assignFromCaptionFolders(std::vector<ImageCandidate>& images, std::vector<DataFile>& files, Findings& findings);

// Sets each image's `captionFile`.
void assignCaptionPaths(std::vector<ImageCandidate>& images, const PairingRules& rules);

} // namespace burnish
