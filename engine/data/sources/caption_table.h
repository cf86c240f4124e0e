#pragma once

#include "data/caption.h"
#include "data/data_file.h"

#include <optional>

// Caption tables: Hugging Face's metadata files, kohya's, and spreadsheets.
namespace burnish {

struct CaptionRow {
    std::string file;                // As the table spells it.
    std::string text;                // A line for each alternative.
    std::string location;            // "line 7"
    std::optional<std::string> tags; // Only in kohya's metadata. They are appended to each caption in `text`.

    std::string alternatives(CaptionLines lines) const; // One on each line.
};

struct CaptionTable {
    std::vector<CaptionRow> rows;
    std::vector<std::string> errors; // Whole sentences about rows that cannot be read.
    std::string guessedColumn;       // Set if a column was used only because there is no other.

    // True of a column of labels or scores, and of an empty one.
    bool holdsOnlyNumbers() const;
};

// Has no rows if the file is some other kind of table. If `column` is empty and the caption column is ambiguous, or if
// it is missing, throws ErrorKind::Incompatible.
CaptionTable readCaptionTable(const DataFile& file, const std::string& column);

// The caption in one image's own JSON file, as WebDataset has them; empty if there is none.
std::string readJsonCaption(const DataFile& file, const std::string& column);

} // namespace burnish
