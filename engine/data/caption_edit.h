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

// Raw bytes, so that undo restores a file's encoding. `nullopt` is a file that does not exist.
struct FileChange {
    std::string file;
    std::optional<std::string> before;
    std::optional<std::string> after;
};

struct ChangedElsewhere : Error {
    explicit ChangedElsewhere(const std::string& file)
        : Error(ErrorKind::BadInput, file + " has been changed by something else, so it is left as it is.",
                "Press Reload to see what it holds now, then edit it again.") {}
};

// Reads the files. Throws if one was changed externally since the scan, or a caption is over the limit.
std::vector<FileChange> planEdits(const std::vector<CaptionEdit>& edits);

// All or nothing. Throws if a file's content is not `before`.
void applyChanges(const std::vector<FileChange>& changes);
// Restores the files that have not been changed externally since. Returns an error that names the others.
std::optional<Error> undoChanges(const std::vector<FileChange>& changes);

} // namespace burnish
