#pragma once

#include "data/caption_edit.h"

// The latest edits to captions, a file each, so that they can be undone after the window has closed.
namespace burnish {

struct CaptionRewrite {
    std::vector<CaptionEdit> edits; // These two have an item for each caption file.
    std::vector<FileChange> changes;
    fs::path entry; // Empty unless the journal has it.
};

// A journal that cannot be written costs only that later Undo.
void addToJournal(const fs::path& journal, CaptionRewrite& rewrite);
// The oldest first.
std::vector<CaptionRewrite> readJournal(const fs::path& journal);

} // namespace burnish
