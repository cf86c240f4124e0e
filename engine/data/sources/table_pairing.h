#pragma once

#include "data/sources/caption_pairing.h"

#include <set>

namespace burnish {

// Pairs images with table rows, ignoring rows for `skipped` names. If a table is partly unreadable, each uncaptioned
// image that it may cover gets a `captionError`.
void applyTables(ImageCandidates& found, const std::vector<DataFile>& tables, const PairingRules& rules,
                 const std::set<std::string>& skipped);

// For a table in the source's parent folder. Rows for other folders are ignored.
void applyTableAbove(ImageCandidates& found, const DataFile& table, const PairingRules& rules);

// Sets `captionError` on the uncaptioned images in or below `folder`, which is relative to the source.
void flagMissingCaptions(ImageCandidates& found, std::string_view folder, const std::string& reason);

} // namespace burnish
