#pragma once

#include "core/files.h"

#include <functional>
#include <memory>
#include <optional>
#include <set>

namespace burnish {

// An LRU cache on disk, shared by every run and process. Each entry is a checksummed file, named by a hash of its
// inputs. Not thread-safe.
class Cache {
public:
    using Sink = std::function<void(std::string_view)>;

    // The key includes the build, whose results may differ from another's in the last bits.
    static std::string keyOf(std::string_view description);

    // BURNISH_CACHE names the folder, and BURNISH_CACHE_GIB the size that it is trimmed to.
    Cache();
    ~Cache();
    Cache(const Cache&) = delete;
    Cache& operator=(const Cache&) = delete;

    uint64_t limitBytes() const { return m_limitBytes; }
    fs::path pathOf(const std::string& key) const { return m_folder / key.substr(0, 2) / key; }

    // An entry that is damaged counts as missing.
    std::optional<std::string> read(const std::string& key) const;
    bool isWhole(const std::string& key, const std::function<void()>& onChunk) const;

    // Both throw if the write fails, or would eat into the reserved space.
    void write(const std::string& key, std::string_view bytes);
    void write(const std::string& key, const std::function<void(const Sink&)>& fill);
    void reserveSpace(uint64_t bytes) { m_reserveBytes += bytes; }

    // No process evicts the entry while this object lives.
    void hold(const std::string& key);
    bool holds(const std::string& key) const { return m_pinned.contains(key); }
    // Evicts the least recently used entries, down to the limit.
    void trim();

private:
    fs::path leasesFolder() const { return m_folder / "leases"; }
    File& lease();
    bool verify(const std::string& key, const Sink& onChunk) const;
    std::set<std::string> pinnedByAnyProcess() const;

    fs::path m_folder;
    uint64_t m_limitBytes;
    uint64_t m_reserveBytes = 64UL << 20U;
    uint64_t m_bytesSinceTrim = 0;
    std::unique_ptr<File> m_lease; // A locked file that lists the pinned keys.
    std::set<std::string> m_pinned;
};

} // namespace burnish
