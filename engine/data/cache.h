#pragma once

#include "core/files.h"

#include <functional>
#include <memory>
#include <optional>
#include <set>

namespace burnish {

// Work that is kept on disk, shared by every run and process. Each entry is a file with a checksum, named by a hash of
// all that it was made from. For one thread at a time.
class Cache {
public:
    using Sink = std::function<void(std::string_view)>;

    // The key also covers the build, since another may compute other bits.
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

    // These throw if the drive refuses, or would have less left than it must.
    void write(const std::string& key, std::string_view bytes);
    void write(const std::string& key, const std::function<void(const Sink&)>& fill);
    void leaveFree(uint64_t bytes) { m_reserveBytes += bytes; }

    // Keeps the entry from being evicted by any process, for as long as this object lives.
    void hold(const std::string& key);
    bool holds(const std::string& key) const { return m_held.contains(key); }
    // Evicts what was used longest ago, down to the limit.
    void trim();

private:
    fs::path leasesFolder() const { return m_folder / "leases"; }
    File& lease();
    bool verify(const std::string& key, const Sink& onChunk) const;
    std::set<std::string> heldByAnyone() const;

    fs::path m_folder;
    uint64_t m_limitBytes;
    uint64_t m_reserveBytes = 64UL << 20U;
    uint64_t m_bytesSinceTrim = 0;
    std::unique_ptr<File> m_lease; // Locked, and lists the held keys.
    std::set<std::string> m_held;
};

} // namespace burnish
