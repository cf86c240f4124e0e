#include "core/file_errors.h"

#include "core/text.h"

namespace burnish {

Error readError(const fs::path& path, int code) {
    return badInput(concat("Cannot read ", path, ": ", std::generic_category().message(code), "."),
                    "Check the path and its permissions.");
}

Error writeError(const fs::path& path, int code) {
    if (code == EFBIG)
        return failure(concat("Cannot write ", path, ": File too large."),
                       "Raise the limit on file sizes, or choose a drive that is not FAT32.");
    const bool full = code == ENOSPC || code == EDQUOT;
    return failure(concat("Cannot write ", path, ": ", std::generic_category().message(code), "."),
                   full ? "Free some space or choose another drive." : "Choose a place that you may write to.");
}

} // namespace burnish
