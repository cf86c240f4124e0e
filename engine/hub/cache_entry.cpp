#include "hub/cache_entry.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"
#include "hub/cache_lock.h"

#include <QCryptographicHash>

namespace burnish {
namespace {

class Checksum {
public:
    explicit Checksum(const HubFile& file)
        : m_hash(isGits(file) ? QCryptographicHash::Sha1 : QCryptographicHash::Sha256),
          m_preamble(isGits(file) ? concat("blob ", file.bytes) + '\0' : "") {
        restart();
    }

    void restart() {
        m_hash.reset();
        add(m_preamble);
    }

    void add(std::string_view bytes) { m_hash.addData(QByteArrayView(bytes)); }
    std::string hex() const { return m_hash.result().toHex().toStdString(); }

private:
    static bool isGits(const HubFile& file) { return file.checksum.size() == 40; }

    QCryptographicHash m_hash;
    std::string m_preamble;
};

void copyDurably(const fs::path& from, const fs::path& to) {
    const File source(from, File::Mode::Read);
    File copy(partialOf(to), File::Mode::Replace);
    Hasher().add(source, source.size(), [&](std::string_view bytes) { copy.write(copy.size(), bytes); });
    copy.sync();
    renameDurably(copy.path(), to);
}

} // namespace

CacheEntry::CacheEntry(const HubListing& listing, HubFile file)
    : m_file(std::move(file)), m_repository(listing.repository), m_url(listing.urlOf(m_file.name)),
      m_blob(repositoryFolder(m_repository) / "blobs" / m_file.checksum), m_partial(concat(m_blob, ".incomplete")),
      m_link(repositoryFolder(m_repository) / "snapshots" / listing.commit / m_file.name) {}

uint64_t CacheEntry::bytesPresent() const {
    return isFile(m_link) || hasBlob() ? m_file.bytes : std::min(stampOf(m_partial).bytes, m_file.bytes);
}

void CacheEntry::fill(const Progress& onProgress) const {
    const CacheLock lock(m_repository, m_file.checksum, [&] { onProgress(bytesPresent()); });
    if (isFile(m_link))
        return;
    const bool isNewBlob = !hasBlob();
    if (isNewBlob)
        downloadBlob(onProgress);
    link(isNewBlob);
}

bool CacheEntry::hasBlob() const {
    return isFile(m_blob) && stampOf(m_blob).bytes == m_file.bytes;
}

void CacheEntry::downloadBlob(const Progress& onProgress) const {
    createFolder(m_blob.parent_path());
    File partial(m_partial, File::Mode::Update);
    bool isResumed = partial.size() > 0;
    while (!completesSoundly(partial, onProgress)) {
        partial.truncate(0);
        if (std::exchange(isResumed, false)) // The fault may lie in the older part.
            continue;
        removeQuietly(m_partial);
        throw failure(concat(m_file.name, " of ", m_repository, " arrived with the wrong checksum, and was discarded."),
                      "Try again. If it happens again, a proxy or a mirror is changing the file.");
    }
    partial.sync();
    renameDurably(m_partial, m_blob);
}

bool CacheEntry::completesSoundly(File& partial, const Progress& onProgress) const {
    uint64_t done = partial.size();
    Checksum checksum(m_file);
    Hasher().add(partial, done, [&](std::string_view bytes) {
        checksum.add(bytes);
        onProgress(std::min(done, m_file.bytes));
    });
    const auto receive = [&](uint64_t offset, std::string_view bytes) {
        if (offset == 0) {
            partial.truncate(0);
            checksum.restart();
        }
        partial.write(offset, bytes);
        checksum.add(bytes);
        done = offset + bytes.size();
    };
    downloadRange(m_url, done, m_file.bytes, receive, [&] { onProgress(done); });
    return checksum.hex() == m_file.checksum;
}

void CacheEntry::link(bool isNewBlob) const {
    createFolder(m_link.parent_path());
    std::error_code error;
    fs::remove(m_link, error); // It may lead to a blob that was deleted.
    fs::create_symlink(m_blob.lexically_relative(m_link.parent_path()), m_link, error);
    if (!error)
        syncFolder(m_link.parent_path());
    else if (isNewBlob) // Nothing else refers to it.
        renameDurably(m_blob, m_link);
    else
        copyDurably(m_blob, m_link);
}

void writeRef(const HubId& id, const std::string& commit, const Heartbeat& heartbeat) {
    if (id.revision == commit)
        return;
    const CacheLock lock(id.repository, "refs", heartbeat);
    const fs::path ref = repositoryFolder(id.repository) / "refs" / id.revision;
    createFolder(ref.parent_path());
    writeDurably(ref, commit);
}

} // namespace burnish
