#include "hub/cache_entry.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"
#include "hub/cache_lock.h"

#include <QByteArray>
#include <openssl/evp.h>

namespace burnish {
namespace {

// Through OpenSSL, since Qt's own SHA-256 is slower than a good connection.
class Checksum {
public:
    explicit Checksum(const HubFile& file) : m_isGits(file.checksum.size() == 40), m_bytes(file.bytes) { restart(); }

    void restart() {
        if (EVP_DigestInit_ex(m_state.get(), m_isGits ? EVP_sha1() : EVP_sha256(), nullptr) != 1)
            throw failure("OpenSSL cannot compute the checksum of a download.", "Check OpenSSL's configuration.");
        if (m_isGits)
            add(concat("blob ", m_bytes) + '\0');
    }

    void add(std::string_view bytes) { EVP_DigestUpdate(m_state.get(), bytes.data(), bytes.size()); }

    std::string finish() {
        QByteArray digest(EVP_MD_CTX_size(m_state.get()), '\0');
        EVP_DigestFinal_ex(m_state.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
        return digest.toHex().toStdString();
    }

private:
    bool m_isGits;
    uint64_t m_bytes;
    std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> m_state{EVP_MD_CTX_new(), EVP_MD_CTX_free};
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
    return checksum.finish() == m_file.checksum;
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
