#include "data/data_file.h"

#include "core/hash.h"
#include "core/text.h"
#include "core/text_file.h"
#include "data/sources/file_names.h"

#include <algorithm>

namespace burnish {

DataFile DataFile::onDisk(const fs::path& path, std::string_view name) {
    const FileStatus status = statusOf(path); // A missing file is reported when it is read.
    return {path, std::string(name), status.stamp, status.changeTime};
}

DataFile DataFile::onDisk(const fs::path& path) {
    return onDisk(path, nameAsUtf8(path.filename()));
}

uint64_t DataFile::version() const {
    return hash64(concat(stamp.bytes, " ", stamp.modified, " ", changeTime, " ", offset, " ", path));
}

std::string DataFile::read(uint64_t limitBytes) const {
    if (!isMember())
        return readFile(path, limitBytes);
    requireSizeWithin(path, stamp.bytes, limitBytes);
    return readStart(stamp.bytes);
}

std::string DataFile::readText(uint64_t limitBytes) const {
    return decodeText(read(limitBytes), path);
}

std::string DataFile::readStart(uint64_t count) const {
    std::string bytes(std::min(count, stamp.bytes), '\0');
    File(isMember() ? container : path, File::Mode::Read).read(offset, bytes);
    return bytes;
}

void Findings::add(const Findings& more) {
    problems.insert(problems.end(), more.problems.begin(), more.problems.end());
    notes.insert(notes.end(), more.notes.begin(), more.notes.end());
    unpaired.insert(unpaired.end(), more.unpaired.begin(), more.unpaired.end());
    systemFiles += more.systemFiles;
    otherFiles += more.otherFiles;
}

void Findings::addNote(std::string_view what, const std::vector<std::string>& paths) {
    if (!paths.empty())
        notes.push_back(concat(what, ": ", paths.front(),
                               paths.size() > 1 ? " and " + counted(std::ssize(paths) - 1, "other") : "", "."));
}

} // namespace burnish
