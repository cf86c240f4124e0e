#pragma once

#include "core/files.h"

namespace burnish {

// The user's pin and note on a checkpoint. They are kept in notes.json, since the manifest is immutable.
struct Notes {
    bool pinned = false;
    std::string text;
    bool isAutomatic = false; // The playground wrote the text, and may replace it.

    bool operator==(const Notes&) const = default;
};

// An unreadable notes.json counts as a pin.
Notes readNotes(const fs::path& checkpoint);
void writeNotes(const fs::path& checkpoint, const Notes& notes);
void writePin(const fs::path& checkpoint, bool pinned); // Keeps the note.

} // namespace burnish
