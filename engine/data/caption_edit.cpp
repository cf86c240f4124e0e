#include "data/caption_edit.h"

#include "core/error.h"
#include "core/text.h"
#include "core/text_file.h"
#include "data/caption.h"

#include <set>

namespace burnish {
namespace {

std::optional<std::string> readIfExists(const fs::path& file) {
    return isFile(file) ? std::optional(readFile(file, maxCaptionBytes)) : std::nullopt;
}

// A symlink is replaced, not written through: its target may belong to another dataset or to a download cache.
void writeOrRemove(const fs::path& file, const std::optional<std::string>& bytes) {
    std::error_code error;
    const fs::file_status old = fs::status(file, error);
    if (fs::exists(old) && !isWritable(file))
        throw failure(concat(file, " is read-only."), "Change its permissions, then edit it again.");
    if (!bytes) {
        if (fs::remove(file, error); error)
            throw failure(concat("Cannot remove ", file, ": ", error.message(), "."),
                          "Check its folder's permissions.");
        return;
    }
    writeDurably(file, *bytes);
    if (fs::exists(old))
        fs::permissions(file, old.permissions(), error);
}

} // namespace

std::vector<FileChange> planEdits(const std::vector<CaptionEdit>& edits) {
    std::vector<FileChange> changes;
    std::set<std::string_view> files; // Two images may share one.
    for (const CaptionEdit& edit : edits) {
        if (!files.insert(edit.file).second)
            continue;
        if (edit.after.size() >= maxCaptionBytes)
            throw badInput(
                concat("The caption for ", edit.file, " is over the limit of ", formatBytes(maxCaptionBytes), "."),
                "Shorten it.");
        const FileChange& change =
            changes.emplace_back(FileChange{edit.file, readIfExists(edit.file), edit.after + "\n"});
        if (change.before && tidyCaption(decodeText(*change.before, edit.file)) != edit.before)
            throw ChangedElsewhere(edit.file);
    }
    return changes;
}

void applyChanges(const std::vector<FileChange>& changes) {
    for (const FileChange& change : changes)
        if (readIfExists(change.file) != change.before)
            throw ChangedElsewhere(change.file);
    size_t done = 0;
    try {
        for (; done < changes.size(); ++done)
            writeOrRemove(changes[done].file, changes[done].after);
    } catch (const Error&) {
        while (done-- > 0)
            writeOrRemove(changes[done].file, changes[done].before);
        throw;
    }
}

std::optional<Error> undoChanges(const std::vector<FileChange>& changes) {
    std::vector<FileChange> reversed;
    std::vector<std::string> conflicts;
    for (const FileChange& change : changes) {
        if (readIfExists(change.file) == change.after)
            reversed.push_back({change.file, change.after, change.before});
        else
            conflicts.push_back(change.file);
    }
    if (reversed.empty())
        return conflicts.empty() ? std::nullopt : std::optional<Error>(ChangedElsewhere(conflicts.front()));
    applyChanges(reversed);
    if (conflicts.empty())
        return std::nullopt;
    return badInput(concat("Something else has changed ", counted(std::ssize(conflicts), "caption file"), ", such as ",
                           conflicts.front(), ". Only the others have been put back."),
                    "Press Reload to see what they hold now.");
}

} // namespace burnish
