#include "core/write_lock.h"

#include <thread>

namespace burnish {

WriteLock::WriteLock(const fs::path& path, const std::function<void()>& whileTaken)
    : m_path(partialOf(path.string() + ".lock")) {
    createFolder(path.parent_path());
    while (!m_file.emplace(m_path, File::Mode::Update).tryLockAsPython()) {
        whileTaken();
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
}

WriteLock::~WriteLock() {
    removeQuietly(m_path); // While it is held, so that nobody takes a lock that is about to go.
}

} // namespace burnish
