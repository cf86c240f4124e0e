#pragma once

#include "data/caption.h"
#include "data/data_file.h"

#include <optional>

// Files that hold many images' captions: Hugging Face's metadata, kohya's, and spreadsheets.
namespace burnish {

struct CaptionRow {
    std::string file;                // As the table spells it.
    std::string text;                // A line for each alternative.
    std::string place;               // "line 7"
    std::optional<std::string> tags; // In kohya's metadata, whose `text` is as a caption file's. They follow it.

    std::string alternatives(CaptionLines lines) const; // One on each line.
};

struct CaptionTable {
    std::vector<CaptionRow> rows;
    std::vector<std::string> faults; // Whole sentences about rows that cannot be read.
    std::string guessedColumn;       // If it was taken for the captions only because there is no other.

    // Or nothing, as a column of labels or scores does.
    bool holdsOnlyNumbers() const;
};

// Has no rows if the file is some other kind of table. `column` holds the captions; if it is empty and their names do
// not show which does, that is an error of the kind Misfit.
CaptionTable readCaptionTable(const DataFile& file, const std::string& column);

// The caption in one image's own JSON file, as WebDataset has them; empty if there is none.
std::string readJsonCaption(const DataFile& file, const std::string& column);

} // namespace burnish
