#pragma once

#include "core/error.h"
#include "core/files.h"

#include <optional>

// The only code that writes to a dataset.
namespace burnish {

struct CaptionEdit {
    std::string file;
    std::string before; // As the scan read it.
    std::string after;
};

// Exact, so that undoing leaves a file's encoding as it was. Nothing stands for a file that does not exist.
struct FileChange {
    std::string file;
    std::optional<std::string> before;
    std::optional<std::string> after;
};

// Reads the files. Refuses one that something else has changed since the scan, and a caption over the limit.
std::vector<FileChange> planEdits(const std::vector<CaptionEdit>& edits);

// Makes all of the changes or none. Refuses a file that does not hold what it should.
void applyChanges(const std::vector<FileChange>& changes);
// Puts back the files that nothing else has changed since. Returns a complaint about the others.
std::optional<Error> undoChanges(const std::vector<FileChange>& changes);

} // namespace burnish
