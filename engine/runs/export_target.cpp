#include "runs/export_target.h"

#include "core/error.h"
#include "core/text.h"
#include "core/write_lock.h"
#include "models/files/embedding_files.h"

namespace burnish {
namespace {

void syncAll(const fs::path& path) {
    for (const fs::path& entry : entriesOf(path))
        syncAll(entry);
    File(path, File::Mode::Read).sync();
}

// Overwriting replaces an earlier export, and must not take anything else with it.
void requireAllReplaced(const fs::path& old, const fs::path& replacement) {
    requireListable(old);
    for (const fs::path& entry : entriesOf(old)) {
        if (!fs::exists(replacement / entry.filename()))
            throw badInput(concat(entry, " is no part of this export, and overwriting would remove it."),
                           "Move it away, or choose another folder.");
        if (isFolder(entry))
            requireAllReplaced(entry, replacement / entry.filename());
    }
}

void replaceFolder(const fs::path& old, const fs::path& replacement) {
    requireAllReplaced(old, replacement);
    const fs::path aside = unusedName(old.string() + "-replaced");
    renamePath(old, aside);
    renameDurably(replacement, old);
    removeQuietly(aside);
}

} // namespace

ExportTarget ExportTarget::forEmbedding(const std::string& token) const {
    return {embeddingFileBeside(path, token), false, overwrites};
}

void ExportTarget::requireUsable(const std::vector<fs::path>& inputs) const {
    for (const fs::path& input : inputs)
        if (isInside(withoutLinks(input), withoutLinks(path)) || isInside(withoutLinks(path), withoutLinks(input)))
            throw badInput(concat("Writing ", path, " would change ", input, ", which the export is made from."),
                           "Choose another place.");
    if (asFolder ? isFile(path) : isFolder(path))
        throw badInput(concat(path, asFolder ? " is a file, and this format is a folder."
                                             : " is a folder, and this format is one file."),
                       "Choose another name.");
    if (!overwrites && (isFile(path) || !entriesOf(path).empty()))
        throw badInput(concat(path, " already exists."),
                       "Choose another name, or ask to replace it (--overwrite on the command line).");
}

void ExportTarget::fill(const std::function<void(const fs::path&)>& write, const std::function<void()>& finish) const {
    const WriteLock lock(path, [&] {
        throw badInput(concat("Another command is writing ", path, "."), "Wait for it, or choose another name.");
    });
    const fs::path partial = partialOf(path);
    removeQuietly(partial); // A crash may have left one.
    try {
        write(partial);
        syncAll(partial);
        requireUsable({}); // It may have been taken meanwhile.
        if (isFolder(path))
            replaceFolder(path, partial);
        else
            renameDurably(partial, path);
    } catch (...) {
        removeQuietly(partial);
        throw;
    }
    finish();
}

} // namespace burnish
