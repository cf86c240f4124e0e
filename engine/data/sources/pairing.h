#pragma once

#include "data/dataset.h"
#include "data/sources/listing.h"

namespace burnish {

// An image with all that names and tables say of it. Neither it nor its caption file has been read.
struct Candidate {
    DatasetImage image;
    std::shared_ptr<const DataFile> sidecar; // Its own caption file, which goes before any table.

    // A sidecar in JSON only stands in where no table has a caption.
    bool hasTextSidecar() const;
    bool hasCaption() const { return hasTextSidecar() || !image.text.empty(); }
};

struct Candidates {
    std::vector<Candidate> images;
    Findings findings;
    std::vector<DataFile> archives;
    std::vector<DataFile> configs;

    // Its images and findings.
    void append(Candidates more);
};

struct PairingRules {
    std::string captionColumn;
    CaptionLines captionLines = CaptionLines::Auto;
    bool isFormat1 = false; // That format skipped no leftovers, and looked for no captions in other folders.
    bool kohyaFolders = true;
    std::string captionExtension = ".txt"; // Goes before the other usual ones.
    std::optional<DataFile> table;         // Then the only table, and what it does not list is no image.
    bool byFirstDot = false;               // WebDataset's: 01.photo.jpg goes with 01.txt.
    std::vector<DataFile> captionsAround;  // Caption files and tables outside the listing, which may be about others.
};

// Sorts the files by what they are, and gives each image its caption file and its rows.
Candidates pairFiles(Listing listing, const PairingRules& rules);

} // namespace burnish
