#include "core/text.h"
#include "data/sources/file_names.h"
#include "data/sources/unpacking.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <clocale>
#include <map>

namespace burnish {
namespace {

constexpr uint64_t maxMemberBytes = 1UL << 30U;
constexpr const char* overTheLimit = "unpacks to more than the limit of 1 GiB";

class ArchiveReader {
public:
    explicit ArchiveReader(const fs::path& path) {
        constexpr size_t blockBytes = 64UL * 1024;
        archive_read_support_filter_gzip(m_archive);
        archive_read_support_filter_bzip2(m_archive);
        archive_read_support_filter_xz(m_archive);
        archive_read_support_filter_zstd(m_archive);
        archive_read_support_format_tar(m_archive);
        archive_read_support_format_zip(m_archive);
        m_failed = archive_read_open_filename(m_archive, path.c_str(), blockBytes) != ARCHIVE_OK;
    }

    ~ArchiveReader() {
        archive_read_free(m_archive);
        uselocale(m_usersLocale);
        if (m_locale != nullptr)
            freelocale(m_locale);
    }

    ArchiveReader(const ArchiveReader&) = delete;
    ArchiveReader& operator=(const ArchiveReader&) = delete;

    bool isPlainTar() const {
        return (archive_format(m_archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
               archive_filter_count(m_archive) == 1 && !m_hasSparseFiles;
    }

    // `offset` is where its bytes start in a plain tar.
    std::optional<ArchiveMember> next() {
        archive_entry* entry = nullptr;
        while (!m_ended) {
            const int status = m_failed ? ARCHIVE_FATAL : archive_read_next_header(m_archive, &entry);
            m_ended = status != ARCHIVE_OK && status != ARCHIVE_WARN;
            if (m_ended && status != ARCHIVE_EOF)
                return ArchiveMember{
                    .error = concat(m_started ? "is cut short or damaged" : "is damaged, or not a zip or tar archive",
                                    reason())};
            m_started = true;
            if (!m_ended && archive_entry_filetype(entry) != AE_IFDIR)
                return describe(entry);
        }
        return std::nullopt;
    }

    // `member` is the one that `next` has just returned.
    void unpack(ArchiveMember& member, const Cache::Sink& sink) {
        member.bytes = 0;
        while (member.error.empty()) {
            const la_ssize_t count = archive_read_data(m_archive, m_buffer.data(), m_buffer.size());
            if (count == 0)
                return;
            member.bytes += std::max<la_ssize_t>(count, 0);
            if (count < 0)
                member.error = "is cut short or damaged" + reason();
            else if (member.bytes > maxMemberBytes) // Its header may have lied.
                member.error = overTheLimit;
            else
                sink({m_buffer.data(), static_cast<size_t>(count)});
        }
    }

private:
    std::string reason() const {
        const char* text = archive_error_string(m_archive);
        return text != nullptr ? concat(" (", trimmed(text), ")") : "";
    }

    ArchiveMember describe(archive_entry* entry) {
        const char* name = archive_entry_pathname(entry);
        ArchiveMember member{normalisePath(name != nullptr ? name : "?"),
                             static_cast<uint64_t>(archive_filter_bytes(m_archive, 0)),
                             static_cast<uint64_t>(archive_entry_size(entry))};
        m_hasSparseFiles |= archive_entry_sparse_count(entry) > 0;
        if (isAbsolute(member.name) || member.name.starts_with("../"))
            member.error = "has a path that leads outside the archive";
        else if (std::ranges::count(member.name, '/') > maxFolderLevels)
            member.error = concat("lies deeper than the limit of ", maxFolderLevels, " levels");
        else if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr)
            member.error = "is a link, which is not followed in an archive";
        else if (archive_entry_is_encrypted(entry) != 0)
            member.error = "is encrypted";
        else if (member.bytes > maxMemberBytes)
            member.error = overTheLimit;
        return member;
    }

    // libarchive gives names in the thread's encoding, and drops those that do not fit it.
    locale_t m_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    locale_t m_usersLocale = uselocale(m_locale);
    archive* m_archive = archive_read_new();
    std::string m_buffer = std::string(256UL * 1024, '\0');
    bool m_failed = false;
    bool m_started = false;
    bool m_ended = false;
    bool m_hasSparseFiles = false;
};

// Only for an uncompressed tar, whose members can be read in place.
std::optional<std::vector<ArchiveMember>> locateInTar(const fs::path& path, const Poll& poll) {
    ArchiveReader reader(path);
    const uint64_t size = stampOf(path).bytes;
    std::vector<ArchiveMember> members;
    while (std::optional<ArchiveMember> member = reader.next()) {
        poll();
        if (!reader.isPlainTar())
            return std::nullopt;
        if (member->offset + member->bytes > size)
            member->error = "is cut short";
        members.push_back(std::move(*member));
    }
    return members;
}

std::vector<ArchiveMember> unpackArchive(const fs::path& path, const Cache::Sink& sink, const Poll& poll) {
    ArchiveReader reader(path);
    std::vector<ArchiveMember> members;
    uint64_t written = 0;
    while (std::optional<ArchiveMember> member = reader.next()) {
        member->offset = written;
        reader.unpack(*member, [&](std::string_view bytes) {
            poll();
            sink(bytes);
            written += bytes.size();
        });
        members.push_back(std::move(*member));
    }
    return members;
}

// The folders of Burnish's runs, whose samples must never become training data.
std::vector<std::string> runsAmong(const std::vector<ArchiveMember>& members) {
    std::map<std::string_view, int> markerCounts;
    std::vector<std::string> runs;
    for (const ArchiveMember& member : members)
        if (const std::string_view part = lastPartOf(member.name);
            (part == "run.yaml" || part == "run.json") && ++markerCounts[folderOf(member.name)] == 2)
            runs.emplace_back(folderOf(member.name));
    return runs;
}

} // namespace

Listing listArchive(const DataFile& archive, const std::string& prefix, Cache& cache, const Poll& poll) {
    File(archive.path, File::Mode::Read).size(); // Throws with the reason if it is unreadable.
    std::optional<std::vector<ArchiveMember>> inPlace = locateInTar(archive.path, poll);
    const auto unpack = [&](const Cache::Sink& sink) { return unpackArchive(archive.path, sink, poll); };
    const ArchiveContents contents =
        inPlace ? ArchiveContents{archive.path, std::move(*inPlace)} : unpackOnce(archive, unpack, cache, poll);

    const std::vector<std::string> runs = runsAmong(contents.members);
    Listing listing{.findings = {.otherFiles = std::ssize(runs)}};
    std::map<std::string, size_t> indexes; // Of two members with one name, the later wins, as in unpacking.
    for (const ArchiveMember& member : contents.members) {
        if (std::ranges::any_of(runs, [&](const std::string& run) { return member.name.starts_with(run); }))
            continue;
        const std::string path = member.name.empty() ? archive.path : concat(archive.path, "/", member.name);
        if (!member.name.starts_with("../") && std::ranges::any_of(split(member.name, '/'), isHiddenOrSystem)) {
            ++listing.findings.systemFiles;
        } else if (!member.error.empty()) {
            listing.findings.problems.push_back(
                {member.name.empty() ? archive.name : prefix + nameAsUtf8(member.name),
                 concat(path, " ", member.error, ". Get the archive again, or unpack it yourself.")});
        } else {
            const size_t index = indexes.try_emplace(member.name, indexes.size()).first->second;
            listing.files.resize(indexes.size());
            listing.files[index] = contents.fileOf(member, archive, prefix);
        }
    }
    return listing;
}

} // namespace burnish
