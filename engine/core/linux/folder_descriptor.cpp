#include "core/folder_descriptor.h"

#include "core/files.h"
#include "core/text.h"

#include <algorithm>
#include <fcntl.h>
#include <unistd.h>

namespace burnish {
namespace {

constexpr std::string_view descriptorsFolder = "/proc/self/fd/";

fs::path targetOf(const fs::path& descriptor) {
    constexpr std::string_view deletedMark = " (deleted)";
    std::error_code ignored;
    std::string target = fs::read_symlink(descriptor, ignored);
    if (target.ends_with(deletedMark) && fs::hard_link_count(descriptor, ignored) == 0)
        target.resize(target.size() - deletedMark.size());
    return target;
}

// The freedesktop.org layout: Trash/files in the home folder, and .Trash-UID/files or .Trash/UID/files on other drives.
bool isInTrash(const fs::path& path) {
    return path.string().find("/Trash/files/") != std::string::npos ||
           std::ranges::any_of(path, [](const fs::path& part) { return part.string().starts_with(".Trash"); });
}

} // namespace

FolderDescriptor::FolderDescriptor(fs::path path)
    : m_originalPath(std::move(path)), m_descriptor(::open(m_originalPath.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {
    if (m_descriptor < 0)
        throw readError(m_originalPath);
    m_pinnedPath = concat(descriptorsFolder, m_descriptor);
}

FolderDescriptor::~FolderDescriptor() {
    ::close(m_descriptor);
}

fs::path FolderDescriptor::place() const {
    std::error_code ignored;
    if (fs::equivalent(m_originalPath, m_pinnedPath, ignored))
        return m_originalPath;
    const fs::path target = targetOf(m_pinnedPath);
    return isInTrash(target) ? m_originalPath : target;
}

bool FolderDescriptor::isDeleted() const {
    std::error_code ignored;
    return !fs::equivalent(m_originalPath, m_pinnedPath, ignored) &&
           (fs::hard_link_count(m_pinnedPath, ignored) == 0 || isInTrash(targetOf(m_pinnedPath)));
}

std::string withRealPaths(std::string text) {
    for (size_t start = text.find(descriptorsFolder); start != std::string::npos;
         start = text.find(descriptorsFolder, start + 1)) {
        const size_t length = text.find_first_not_of("0123456789", start + descriptorsFolder.size()) - start;
        if (const fs::path pinned = text.substr(start, length); isFolder(pinned) && pinned.has_filename())
            text.replace(start, length, targetOf(pinned));
    }
    return text;
}

} // namespace burnish
