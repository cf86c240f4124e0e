#pragma once

#include "core/files.h"

namespace burnish {

// A file in memory, which this user's other processes can open for as long as this object lives.
class MemoryFile {
public:
    MemoryFile();
    // Holds the file at another's path(), under a path of its own.
    explicit MemoryFile(const fs::path& shared);
    ~MemoryFile();
    MemoryFile(const MemoryFile&) = delete;
    MemoryFile& operator=(const MemoryFile&) = delete;

    fs::path path() const;

private:
    int m_descriptor;
};

} // namespace burnish
