#pragma once

#include "data/cache.h"
#include "data/sources/listing.h"

namespace burnish {

// One file of an archive. Damage to the archive itself is told as a member with no name.
struct Member {
    std::string name; // Tidy, in whatever encoding the archive has.
    uint64_t offset = 0;
    uint64_t bytes = 0;
    std::string fault; // Why it cannot be read, going on from its name: "is encrypted".
};

// Nothing unless the file is an uncompressed tar, whose members can be read from it where they lie.
std::optional<std::vector<Member>> locateInTar(const fs::path& path, const Poll& poll);

// Hands the members' bytes to `sink`, one after another, and gives offsets into that stream.
std::vector<Member> unpackArchive(const fs::path& path, const Cache::Sink& sink, const Poll& poll);

} // namespace burnish
