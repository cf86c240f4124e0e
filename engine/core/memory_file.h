#pragma once

#include "core/files.h"

namespace burnish {

// A memfd, which this user's other processes can open while this object lives.
class MemoryFile {
public:
    MemoryFile();
    // Opens another MemoryFile by its path(), and keeps it alive under a path of its own.
    explicit MemoryFile(const fs::path& shared);
    ~MemoryFile();
    MemoryFile(const MemoryFile&) = delete;
    MemoryFile& operator=(const MemoryFile&) = delete;

    fs::path path() const;

private:
    int m_descriptor;
};

} // namespace burnish
