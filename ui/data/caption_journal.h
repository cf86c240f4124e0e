#pragma once

#include "data/caption_edit.h"

// A journal of recent caption edits, one file per entry, so that they can be undone after a restart.
namespace burnish {

struct CaptionRewrite {
    std::vector<CaptionEdit> edits; // These two have an item for each caption file.
    std::vector<FileChange> changes;
    fs::path entry; // Empty unless the journal has it.
};

// Ignores write errors: they only prevent Undo after a restart.
void addToJournal(const fs::path& journal, CaptionRewrite& rewrite);
// The oldest first.
std::vector<CaptionRewrite> readJournal(const fs::path& journal);

} // namespace burnish
