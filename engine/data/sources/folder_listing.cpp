#include "core/error.h"
#include "core/text.h"
#include "data/sources/file_names.h"
#include "data/sources/listing.h"

#include <algorithm>
#include <deque>

namespace burnish {
namespace {

class FolderWalker {
public:
    FolderWalker(Depth depth, const Poll& poll) : m_depth(depth), m_poll(poll) {}

    Listing walk(const fs::path& root) {
        m_pending.emplace_back(root, "");
        while (!m_pending.empty()) {
            const auto [folder, prefix] = std::move(m_pending.front());
            m_pending.pop_front();
            if (std::ranges::count(prefix, '/') > maxFolderLevels)
                throw badInput(concat(root, " has folders deeper than the limit of ", maxFolderLevels, " levels."),
                               "Give the folder that holds the images.");
            std::error_code ignored;
            if (m_visited.insert(fs::canonical(folder, ignored)).second)
                enter(folder, prefix);
        }
        return std::move(m_listing);
    }

private:
    void enter(const fs::path& folder, const std::string& prefix) {
        std::set<std::string> parts; // Sorted, so that the same of two symlinks to one folder is always followed.
        std::error_code error;
        for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
             entry.increment(error))
            parts.insert(entry->path().filename());
        if (error)
            m_listing.findings.problems.push_back(
                {prefix, concat("Cannot read ", folder, ": ", error.message(), ". Check its permissions.")});
        for (const std::string& part : parts) {
            m_poll();
            if (isHiddenOrSystem(part))
                ++m_listing.findings.systemFiles;
            else
                add(folder / part, prefix + nameAsUtf8(part));
        }
    }

    void add(const fs::path& path, const std::string& name) {
        std::error_code ignored;
        if (!isFolder(path))
            m_listing.files.push_back(DataFile::onDisk(path, name));
        else if (m_depth == Depth::Top || isRun(path))
            ++m_listing.findings.otherFiles;
        else if (fs::is_symlink(path, ignored)) // Last, so that a folder's real name wins.
            m_pending.emplace_back(path, name + "/");
        else
            m_pending.emplace_front(path, name + "/");
    }

    Depth m_depth;
    const Poll& m_poll;
    std::deque<std::pair<fs::path, std::string>> m_pending;
    std::set<std::string> m_visited;
    Listing m_listing;
};

} // namespace

Listing listFolder(const fs::path& folder, Depth depth, const Poll& poll) {
    return FolderWalker(depth, poll).walk(folder);
}

} // namespace burnish
