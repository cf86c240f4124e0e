#include "core/write_lock.h"

#include <thread>

namespace burnish {

WriteLock::WriteLock(const fs::path& path, const std::function<void()>& onWait)
    : m_path(partialOf(path.string() + ".lock")) {
    createFolder(path.parent_path());
    while (!m_file.emplace(m_path, File::Mode::Update).tryFlock()) {
        onWait();
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
}

WriteLock::~WriteLock() {
    removeQuietly(m_path); // Before unlocking, so that nobody locks a file about to be deleted.
}

} // namespace burnish
