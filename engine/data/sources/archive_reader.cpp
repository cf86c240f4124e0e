#include "data/sources/archive_reader.h"

#include "core/error.h"
#include "core/text.h"
#include "data/sources/names.h"

#include <algorithm>
#include <archive.h>
#include <archive_entry.h>
#include <clocale>

namespace burnish {
namespace {

constexpr uint64_t maxMemberBytes = 1UL << 30U;
constexpr const char* overTheLimit = "unpacks to more than the limit of 1 GiB";

class Reader {
public:
    explicit Reader(const fs::path& path) {
        constexpr size_t blockBytes = 64UL * 1024;
        archive_read_support_filter_gzip(m_archive);
        archive_read_support_filter_bzip2(m_archive);
        archive_read_support_filter_xz(m_archive);
        archive_read_support_filter_zstd(m_archive);
        archive_read_support_format_tar(m_archive);
        archive_read_support_format_zip(m_archive);
        m_failed = archive_read_open_filename(m_archive, path.c_str(), blockBytes) != ARCHIVE_OK;
    }

    ~Reader() {
        archive_read_free(m_archive);
        uselocale(m_usersLocale);
        if (m_locale != nullptr)
            freelocale(m_locale);
    }

    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;

    bool isPlainTar() const {
        return (archive_format(m_archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
               archive_filter_count(m_archive) == 1 && !m_sawHoles;
    }

    // `offset` is where its bytes start in a plain tar.
    std::optional<Member> next() {
        archive_entry* entry = nullptr;
        while (!m_ended) {
            const int status = m_failed ? ARCHIVE_FATAL : archive_read_next_header(m_archive, &entry);
            m_ended = status != ARCHIVE_OK && status != ARCHIVE_WARN;
            if (m_ended && status != ARCHIVE_EOF)
                return Member{
                    .fault = concat(m_started ? "is cut short or damaged" : "is damaged, or not a zip or tar archive",
                                    reason())};
            m_started = true;
            if (!m_ended && archive_entry_filetype(entry) != AE_IFDIR)
                return describe(entry);
        }
        return std::nullopt;
    }

    // Of the member that `next` has just given.
    void unpack(Member& member, const Cache::Sink& sink) {
        member.bytes = 0;
        while (member.fault.empty()) {
            const la_ssize_t count = archive_read_data(m_archive, m_buffer.data(), m_buffer.size());
            if (count == 0)
                return;
            member.bytes += std::max<la_ssize_t>(count, 0);
            if (count < 0)
                member.fault = "is cut short or damaged" + reason();
            else if (member.bytes > maxMemberBytes) // Its header may have lied.
                member.fault = overTheLimit;
            else
                sink({m_buffer.data(), static_cast<size_t>(count)});
        }
    }

private:
    std::string reason() const {
        const char* text = archive_error_string(m_archive);
        return text != nullptr ? concat(" (", trimmed(text), ")") : "";
    }

    Member describe(archive_entry* entry) {
        const char* name = archive_entry_pathname(entry);
        Member member{tidyPath(name != nullptr ? name : "?"), static_cast<uint64_t>(archive_filter_bytes(m_archive, 0)),
                      static_cast<uint64_t>(archive_entry_size(entry))};
        m_sawHoles |= archive_entry_sparse_count(entry) > 0;
        if (isAbsolute(member.name) || member.name.starts_with("../"))
            member.fault = "has a path that leads outside the archive";
        else if (std::ranges::count(member.name, '/') > maxFolderLevels)
            member.fault = concat("lies deeper than the limit of ", maxFolderLevels, " levels");
        else if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr)
            member.fault = "is a link, which is not followed in an archive";
        else if (archive_entry_is_encrypted(entry) != 0)
            member.fault = "is encrypted";
        else if (member.bytes > maxMemberBytes)
            member.fault = overTheLimit;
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
    bool m_sawHoles = false;
};

} // namespace

std::optional<std::vector<Member>> locateInTar(const fs::path& path, const Poll& poll) {
    Reader reader(path);
    const uint64_t size = stampOf(path).bytes;
    std::vector<Member> members;
    while (std::optional<Member> member = reader.next()) {
        poll();
        if (!reader.isPlainTar())
            return std::nullopt;
        if (member->offset + member->bytes > size)
            member->fault = "is cut short";
        members.push_back(std::move(*member));
    }
    return members;
}

std::vector<Member> unpackArchive(const fs::path& path, const Cache::Sink& sink, const Poll& poll) {
    Reader reader(path);
    std::vector<Member> members;
    uint64_t written = 0;
    while (std::optional<Member> member = reader.next()) {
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

} // namespace burnish
