#include "hub/cache_lock.h"

#include "core/error.h"
#include "core/hub_cache.h"
#include "core/text.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>

namespace burnish {

CacheLock::CacheLock(const std::string& repository, const std::string& name, const Heartbeat& heartbeat) {
    const fs::path folder = hubCache() / ".locks" / repositoryFolder(repository).filename();
    createFolder(folder);
    while (!tryLock(folder / (name + ".lock"))) {
        heartbeat();
        std::this_thread::sleep_for(heartbeatInterval);
    }
}

CacheLock::~CacheLock() {
    ::close(m_descriptor);
}

bool CacheLock::tryLock(const fs::path& path) {
    m_descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0664);
    if (m_descriptor < 0)
        throw failure(concat("Cannot lock ", path, ": ", std::generic_category().message(errno), "."),
                      "Set HF_HOME to a folder that you may write to.");
    // A drive that has no locks is used without. A holder may have removed the file as it let go.
    const bool isTaken = ::flock(m_descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    struct stat status{};
    if (!isTaken && (::fstat(m_descriptor, &status) != 0 || status.st_nlink > 0))
        return true;
    ::close(m_descriptor);
    return false;
}

} // namespace burnish
