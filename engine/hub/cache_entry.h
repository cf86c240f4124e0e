#pragma once

#include "hub/repository_listing.h"

namespace burnish {

// One file in the Hugging Face cache: blobs/<checksum>, and a link to that from snapshots/<commit>/<name>.
class CacheEntry {
public:
    using Progress = std::function<void(uint64_t bytesDone)>;

    CacheEntry(const HubListing& listing, HubFile file);

    uint64_t bytesPresent() const;
    // Downloads what is missing, and verifies it. A partial download is resumed. Throws DownloadFailure.
    void fill(const Progress& onProgress) const;

private:
    bool hasBlob() const;
    void link(bool isNewBlob) const;

    HubFile m_file;
    std::string m_repository;
    std::string m_url;
    fs::path m_blob;
    fs::path m_link;
};

// Writes refs/<revision>, which points to the commit.
void writeRef(const HubId& id, const std::string& commit, const CancelCheck& checkCancelled);

} // namespace burnish
