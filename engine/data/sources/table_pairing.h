#pragma once

#include "data/sources/pairing.h"

#include <set>

namespace burnish {

// Gives each image its rows. Rows about `skipped` names are passed over. If a table cannot be read in full, each image
// that may owe its lack of a caption to that gets a `captionFault`.
void applyTables(Candidates& found, const std::vector<DataFile>& tables, const PairingRules& rules,
                 const std::set<std::string>& skipped);

// For a table in the folder above the one that was given, whose other rows are none of this dataset's business.
void applyTableAbove(Candidates& found, const DataFile& table, const PairingRules& rules);

// Marks those in or below `folder`, as names spell it, that have no caption file and no row.
void blameMissingCaptions(Candidates& found, std::string_view folder, const std::string& fault);

} // namespace burnish
