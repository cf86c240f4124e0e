#include "core/error.h"
#include "core/packing.h"
#include "core/text.h"
#include "data/sources/archive_reader.h"
#include "data/sources/names.h"

#include <algorithm>
#include <map>

namespace burnish {
namespace {

std::string pack(const std::vector<Member>& members) {
    Packer packer;
    for (const Member& member : members)
        packer.add(member.name).add(member.offset).add(member.bytes).add(member.fault);
    return packer.bytes();
}

std::vector<Member> unpack(std::string_view bytes) {
    std::vector<Member> members;
    for (Unpacker packed(bytes); !packed.isDone();)
        members.push_back({std::string(packed.takeText()), packed.take<uint64_t>(), packed.take<uint64_t>(),
                           std::string(packed.takeText())});
    return members;
}

std::vector<Member> unpackOnce(const DataFile& archive, const std::string& key, Cache& cache, const Poll& poll) {
    const std::string indexKey = Cache::keyOf("index of " + key);
    cache.hold(key);
    if (const auto index = cache.read(indexKey); index && cache.isWhole(key, poll))
        return unpack(*index);
    std::vector<Member> members;
    try {
        cache.write(key, [&](const Cache::Sink& sink) { members = unpackArchive(archive.path, sink, poll); });
        cache.write(indexKey, pack(members));
    } catch (const Error& error) {
        throw failure(concat("Cannot unpack ", archive.path, " into the cache. ", error.problem()),
                      "Unpack it yourself, or set BURNISH_CACHE to a folder with room for it.");
    }
    return members;
}

// Their previews must never become data.
std::vector<std::string> runsAmong(const std::vector<Member>& members) {
    std::map<std::string_view, int> marks;
    std::vector<std::string> runs;
    for (const Member& member : members)
        if (const std::string_view part = lastPartOf(member.name);
            (part == "run.yaml" || part == "run.json") && ++marks[folderOf(member.name)] == 2)
            runs.emplace_back(folderOf(member.name));
    return runs;
}

} // namespace

Listing listArchive(const DataFile& archive, const std::string& prefix, Cache& cache, const Poll& poll) {
    File(archive.path, File::Mode::Read).size(); // Says why, if it cannot be read at all.
    std::string holder = archive.path;
    std::optional<std::vector<Member>> members = locateInTar(archive.path, poll);
    if (!members) {
        const std::string key = Cache::keyOf(concat("archive ", archive.version()));
        holder = cache.pathOf(key);
        members = unpackOnce(archive, key, cache, poll);
    }

    const std::vector<std::string> runs = runsAmong(*members);
    Listing listing{.findings = {.otherFiles = std::ssize(runs)}};
    std::map<std::string, size_t> places; // Of two members with one name, unpacking would leave the later.
    for (const Member& member : *members) {
        if (std::ranges::any_of(runs, [&](const std::string& run) { return member.name.starts_with(run); }))
            continue;
        const std::string path = member.name.empty() ? archive.path : concat(archive.path, "/", member.name);
        if (!member.name.starts_with("../") && std::ranges::any_of(split(member.name, '/'), isLitter)) {
            ++listing.findings.litter;
        } else if (!member.fault.empty()) {
            listing.findings.problems.push_back(
                {member.name.empty() ? archive.name : prefix + nameAsUtf8(member.name),
                 concat(path, " ", member.fault, ". Get the archive again, or unpack it yourself.")});
        } else {
            const size_t place = places.try_emplace(member.name, places.size()).first->second;
            listing.files.resize(places.size());
            listing.files[place] = {path,
                                    prefix + nameAsUtf8(member.name),
                                    {member.bytes, archive.stamp.modified},
                                    archive.touched,
                                    holder,
                                    member.offset};
        }
    }
    return listing;
}

} // namespace burnish
