#include "data/sources/unpacking.h"

#include "core/binary_packer.h"
#include "core/error.h"
#include "core/text.h"
#include "data/sources/file_names.h"

namespace burnish {
namespace {

std::string packIndex(const std::vector<ArchiveMember>& members) {
    Packer packer;
    for (const ArchiveMember& member : members)
        packer.add(member.name).add(member.offset).add(member.bytes).add(member.error);
    return packer.bytes();
}

std::vector<ArchiveMember> unpackIndex(std::string_view bytes) {
    std::vector<ArchiveMember> members;
    for (Unpacker packed(bytes); !packed.isDone();)
        members.push_back({std::string(packed.takeText()), packed.take<uint64_t>(), packed.take<uint64_t>(),
                           std::string(packed.takeText())});
    return members;
}

} // namespace

DataFile ArchiveContents::fileOf(const ArchiveMember& member, const DataFile& archive,
                                 const std::string& prefix) const {
    return {concat(archive.path, "/", member.name),
            prefix + nameAsUtf8(member.name),
            {member.bytes, archive.stamp.modified},
            archive.changeTime,
            container,
            member.offset};
}

ArchiveContents unpackOnce(const DataFile& archive, const UnpackMembers& unpackMembers, Cache& cache,
                           const Poll& poll) {
    const std::string key = Cache::keyOf(concat("archive ", archive.version()));
    const std::string indexKey = Cache::keyOf("index of " + key);
    cache.hold(key);
    if (const auto index = cache.read(indexKey); index && cache.isWhole(key, poll))
        return {cache.pathOf(key), unpackIndex(*index)};
    ArchiveContents contents{cache.pathOf(key)};
    try {
        cache.write(key, [&](const Cache::Sink& sink) { contents.members = unpackMembers(sink); });
        cache.write(indexKey, packIndex(contents.members));
    } catch (const Error& error) {
        throw failure(concat("Cannot unpack ", archive.path, " into the cache. ", error.problem()),
                      "Set BURNISH_CACHE to a folder with room for it, or give its images as a folder.");
    }
    return contents;
}

} // namespace burnish
