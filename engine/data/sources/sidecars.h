#pragma once

#include "data/sources/pairing.h"

namespace burnish {

// Gives each image the file of its own name. Returns the files that no image has taken.
std::vector<DataFile> assignSidecars(std::vector<Candidate>& images, std::vector<DataFile> files,
                                     const PairingRules& rules, Findings& findings);

// Gives those that still have none the file of their name in a folder like `captions`, which lies beside them or beside
// their folder. Takes those out of `files`.
void assignFromCaptionFolders(std::vector<Candidate>& images, std::vector<DataFile>& files, Findings& findings);

// Settles where each image's caption would be written, if it were edited.
void placeCaptionFiles(std::vector<Candidate>& images, const PairingRules& rules);

} // namespace burnish
