#pragma once

#include "data/dataset.h"
#include "data/sources/listing.h"

namespace burnish {

// An image with the settings and captions from names and tables. Neither it nor its caption file has been read yet.
struct ImageCandidate {
    DatasetImage image;
    std::shared_ptr<const DataFile> sidecar; // Its own caption file, which overrides any table.

    // A JSON sidecar is used only if no table has a caption.
    bool hasTextSidecar() const;
    bool hasCaption() const { return hasTextSidecar() || !image.text.empty(); }
};

struct ParquetSummary {
    DataFile file;
    int64_t rowCount = 0;
    std::vector<std::string> imageColumns; // If it has any, it is a shard.
    bool namesFiles = false;               // As a table of captions does.
};

struct ImageCandidates {
    std::vector<ImageCandidate> images;
    Findings findings;
    std::vector<DataFile> archives;
    std::vector<DataFile> configs;
    std::vector<ParquetSummary> shards;

    // Appends only `images` and `findings`.
    void append(ImageCandidates more);
};

struct PairingRules {
    std::string captionColumn;
    CaptionLines captionLines = CaptionLines::Auto;
    bool isFormat1 = false; // It skipped no non-training files, read no Parquet, and sought no captions elsewhere.
    bool kohyaFolders = true;
    std::string captionExtension = ".txt";  // Takes precedence over the usual ones.
    std::optional<DataFile> table;          // If set, only the images that it lists are used.
    bool byFirstDot = false;                // As in WebDataset: 01.photo.jpg goes with 01.txt.
    std::vector<DataFile> nearbyCaptions;   // Caption files and tables outside the listing, perhaps of other images.
    std::vector<fs::path> referenceFolders; // Their files are no targets, if they lie among those.
};

// Classifies the files, and pairs each image with its caption file and table rows.
ImageCandidates pairFiles(Listing listing, const PairingRules& rules);

} // namespace burnish
