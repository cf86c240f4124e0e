#pragma once

#include "core/files.h"

namespace burnish {

// What the user has said of a checkpoint. It lives beside the manifest, which never changes.
struct Notes {
    bool pinned = false;
    std::string text;

    bool operator==(const Notes&) const = default;
};

// Notes that are there but cannot be read count as a pin.
Notes readNotes(const fs::path& checkpoint);
void writeNotes(const fs::path& checkpoint, const Notes& notes);

} // namespace burnish
