#pragma once

#include "data/sources/listing.h"

// Files that hold other files are unpacked into one pinned cache entry, so a member's name is never used as a path.
namespace burnish {

// Damage to the archive itself is reported as a member with no name.
struct ArchiveMember {
    std::string name; // Normalised, in whatever encoding the archive has.
    uint64_t offset = 0;
    uint64_t bytes = 0;
    std::string error; // Why it cannot be read.
};

struct ArchiveContents {
    std::string container; // The file that the offsets are into.
    std::vector<ArchiveMember> members;

    // `prefix` is prepended to its name.
    DataFile fileOf(const ArchiveMember& member, const DataFile& archive, const std::string& prefix) const;
};

// Streams the members' bytes to the sink. The offsets are into that stream.
using UnpackMembers = std::function<std::vector<ArchiveMember>(const Cache::Sink&)>;

ArchiveContents unpackOnce(const DataFile& archive, const UnpackMembers& unpackMembers, Cache& cache, const Poll& poll);

} // namespace burnish
