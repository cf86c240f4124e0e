#include "hub/cache_entry.h"

#include "core/hash.h"
#include "core/text.h"
#include "hub/cache_lock.h"
#include "hub/verified_download.h"

namespace burnish {
namespace {

CacheLock lockOn(const std::string& repository, const std::string& name, const CancelCheck& checkCancelled) {
    return {hubCache() / ".locks" / repositoryFolder(repository).filename() / (name + ".lock"), "HF_HOME",
            checkCancelled};
}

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
      m_blob(repositoryFolder(m_repository) / "blobs" / m_file.checksum),
      m_link(repositoryFolder(m_repository) / "snapshots" / listing.commit / m_file.name) {}

uint64_t CacheEntry::bytesPresent() const {
    return isFile(m_link) || hasBlob() ? m_file.bytes : std::min(stampOf(incompleteOf(m_blob)).bytes, m_file.bytes);
}

void CacheEntry::fill(const Progress& onProgress) const {
    const CacheLock lock = lockOn(m_repository, m_file.checksum, [&] { onProgress(bytesPresent()); });
    if (isFile(m_link))
        return;
    const bool isNewBlob = !hasBlob();
    if (isNewBlob)
        downloadChecked({concat(m_file.name, " of ", m_repository), m_url, m_file.bytes, m_file.checksum}, m_blob,
                        onProgress);
    link(isNewBlob);
}

bool CacheEntry::hasBlob() const {
    return isFile(m_blob) && stampOf(m_blob).bytes == m_file.bytes;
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

void writeRef(const HubId& id, const std::string& commit, const CancelCheck& checkCancelled) {
    if (id.revision == commit)
        return;
    const CacheLock lock = lockOn(id.repository, "refs", checkCancelled);
    const fs::path ref = repositoryFolder(id.repository) / "refs" / id.revision;
    createFolder(ref.parent_path());
    writeDurably(ref, commit);
}

} // namespace burnish
