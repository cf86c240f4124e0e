#include "core/files.h"

#include "core/hash.h"
#include "core/os_resources.h"
#include "core/text.h"

#include <algorithm>
#include <cstdio>

namespace burnish {

Error readError(const fs::path& path, int code) {
    return badInput(concat("Cannot read ", path, ": ", std::generic_category().message(code), "."),
                    "Check the path and its permissions.");
}

Error writeError(const fs::path& path, int code) {
    if (code == EFBIG)
        return failure(concat("Cannot write ", path, ": File too large."),
                       "Raise the limit on file sizes, or choose a drive that is not FAT32.")
            .withSystemCode(code);
    const bool full = code == ENOSPC || code == EDQUOT;
    return failure(concat("Cannot write ", path, ": ", std::generic_category().message(code), "."),
                   full ? "Free some space or choose another drive." : "Choose a place that you may write to.")
        .withSystemCode(code);
}

std::string File::readStart(uint64_t maxBytes) const {
    std::string start(std::min(size(), maxBytes), '\0');
    read(0, start);
    return start;
}

void requireSizeWithin(const fs::path& path, uint64_t bytes, uint64_t limitBytes) {
    if (bytes > limitBytes)
        throw badInput(
            concat(path, " holds ", formatBytes(bytes), ", over the limit of ", formatBytes(limitBytes), "."),
            "Check that it is the right file.");
}

std::string readFile(const fs::path& path, uint64_t limitBytes) {
    const File file(path, File::Mode::Read);
    const uint64_t size = file.size();
    requireSizeWithin(path, size, limitBytes);
    std::string bytes(size, '\0');
    file.read(0, bytes);
    return bytes;
}

void writeDurably(const fs::path& path, std::string_view bytes) {
    constexpr size_t maxNameLength = 200; // Leaves room for the suffix within NAME_MAX.
    const std::string name = path.filename();
    const fs::path partial = // Unique to this writer.
        partialOf(path.parent_path() / concat(name.size() > maxNameLength ? "" : name, ".", randomId().substr(0, 12)));
    try {
        File file(partial, File::Mode::Replace);
        file.write(0, bytes);
        file.sync();
        renameDurably(partial, path);
    } catch (const Error&) {
        removeQuietly(partial);
        throw;
    }
}

fs::path partialOf(const fs::path& path) {
    return path.parent_path() / concat(".", path.filename(), ".partial");
}

bool isPartial(const fs::path& path) {
    return path.filename().string().starts_with('.') && path.extension() == ".partial";
}

void renamePath(const fs::path& from, const fs::path& to) {
    if (std::rename(from.c_str(), to.c_str()) != 0)
        throw writeError(to);
}

void renameDurably(const fs::path& from, const fs::path& to) {
    renamePath(from, to);
    syncFolder(resolvePath(to).parent_path());
}

void syncFolder(const fs::path& folder) {
    File(folder, File::Mode::Read).sync();
}

void createFolder(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error)
        throw writeError(folder, error.value());
}

void removeQuietly(const fs::path& path) {
    std::error_code ignored;
    fs::remove_all(path, ignored);
}

fs::path unusedName(const fs::path& path) {
    std::error_code ignored;
    fs::path name = path;
    for (int number = 2; fs::exists(name, ignored); ++number)
        name = concat(path, "-", number);
    return name;
}

bool isFile(const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored);
}

bool isFolder(const fs::path& path) {
    std::error_code ignored;
    return fs::is_directory(path, ignored);
}

bool isInside(const fs::path& path, const fs::path& folder) {
    return (path / "").string().starts_with((folder / "").string());
}

bool isRun(const fs::path& folder) {
    const bool hasRecipe = isFile(folder / "run.yaml");
    if (hasRecipe == isFile(folder / "run.json"))
        return hasRecipe;
    return std::ranges::any_of(entriesOf(folder / "checkpoints"),
                               [](const fs::path& each) { return isFile(each / "manifest.json"); });
}

std::vector<fs::path> entriesOf(const fs::path& folder) {
    std::vector<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error))
        entries.push_back(entry->path());
    return entries;
}

void requireListable(const fs::path& folder) {
    std::error_code error;
    if (fs::symlink_status(folder, error).type() == fs::file_type::not_found)
        return;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();)
        entry.increment(error);
    if (error)
        throw readError(folder, error.value());
}

FileStamp stampOf(const fs::path& path) {
    return statusOf(path).stamp;
}

uint64_t bytesInFolder(const fs::path& folder) {
    uint64_t bytes = 0;
    for (const fs::path& file : entriesOf(folder))
        bytes += stampOf(file).bytes;
    return bytes;
}

fs::path resolvePath(const fs::path& path, const fs::path& base) {
    const bool inHome = path.string().starts_with("~/");
    fs::path full;
    for (const fs::path& part : inHome ? homeFolder() / path.string().substr(2) : base / path) {
        std::error_code ignored;
        if (part == ".." && isFolder(full)) // The parent of a link is that of its target.
            full = fs::canonical(full, ignored);
        full /= part;
    }
    full = full.lexically_normal();
    return full.has_filename() ? full : full.parent_path();
}

fs::path withoutLinks(const fs::path& path) {
    std::error_code ignored;
    return fs::weakly_canonical(resolvePath(path), ignored);
}

} // namespace burnish
