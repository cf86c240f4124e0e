#pragma once

#include "core/files.h"
#include "hub/download.h"

namespace burnish {

// Waits for, and holds, the lock that huggingface_hub takes on a blob. That is flock's, which File's would not see.
class CacheLock {
public:
    CacheLock(const std::string& repository, const std::string& name, const Heartbeat& heartbeat);
    ~CacheLock();
    CacheLock(const CacheLock&) = delete;
    CacheLock& operator=(const CacheLock&) = delete;

private:
    bool tryLock(const fs::path& path);

    int m_descriptor = -1;
};

} // namespace burnish
