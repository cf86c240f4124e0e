#include "data/disk_cache.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/installation.h"
#include "core/os_resources.h"
#include "core/text.h"

#include <algorithm>
#include <charconv>

namespace burnish {
namespace {

constexpr size_t hashDigits = 32;
constexpr uint64_t minBytesBetweenTrims = 64UL << 20U;
constexpr uint64_t blockBytes = 4096;

uint64_t limitFromEnvironment() {
    const std::string text = environmentVariable("BURNISH_CACHE_GIB");
    double gibibytes = 20;
    const char* end = text.data() + text.size();
    if (!text.empty() && (std::from_chars(text.data(), end, gibibytes).ptr != end || !(gibibytes >= 0)))
        throw badInput(concat("BURNISH_CACHE_GIB cannot be `", text, "`."), "Make it a number, such as 50 or 0.5.");
    return static_cast<uint64_t>(std::min(gibibytes, 1e9) * (1U << 30U));
}

// The user chooses the folder, so only files with our naming scheme are ever removed from it.
bool isHex(const std::string& name, size_t digits) {
    return name.size() == digits && name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

struct Entry {
    int64_t lastUsed = 0;
    uint64_t bytes = 0;
    std::string key;
};

std::vector<Entry> listEntries(const fs::path& cache) {
    std::vector<Entry> entries;
    for (const fs::path& folder : entriesOf(cache)) {
        for (const fs::path& file : isHex(folder.filename(), 2) ? entriesOf(folder) : std::vector<fs::path>()) {
            const FileStamp stamp = stampOf(file);
            if (isHex(file.filename(), hashDigits) && isFile(file))
                entries.push_back({stamp.modified, (stamp.bytes / blockBytes + 1) * blockBytes, file.filename()});
        }
    }
    return entries;
}

} // namespace

std::string Cache::keyOf(std::string_view description) {
    return Hasher().add(buildName()).add(description).hex();
}

Cache::Cache() : m_folder(cacheFolder()), m_limitBytes(limitFromEnvironment()) {}

Cache::~Cache() {
    if (m_lease)
        removeQuietly(m_lease->path());
}

bool Cache::verify(const std::string& key, const Sink& onChunk) const {
    const fs::path path = pathOf(key);
    try {
        const File file(path, File::Mode::Read);
        const uint64_t size = std::max(file.size(), hashDigits) - hashDigits;
        const std::string checksum = Hasher().add(file, size, onChunk).add(key).hex();
        std::string stored(hashDigits, '\0');
        file.read(size, stored);
        markUsed(path); // The modification time is the LRU timestamp.
        return stored == checksum;
    } catch (const Error&) {
        return false;
    }
}

std::optional<std::string> Cache::read(const std::string& key) const {
    std::string bytes;
    return verify(key, [&](std::string_view chunk) { bytes += chunk; }) ? std::optional(std::move(bytes))
                                                                        : std::nullopt;
}

bool Cache::isWhole(const std::string& key, const std::function<void()>& onChunk) const {
    return verify(key, [&](std::string_view) { onChunk(); });
}

void Cache::write(const std::string& key, std::string_view bytes) {
    write(key, [&](const Sink& sink) { sink(bytes); });
}

// No fsync: an entry that a power cut corrupts fails its checksum.
void Cache::write(const std::string& key, const std::function<void(const Sink&)>& fill) {
    const fs::path partial = partialOf(lease().path());
    try {
        File file(partial, File::Mode::Replace);
        const uint64_t availableBytes = std::max(freeDiskBytes(m_folder), m_reserveBytes) - m_reserveBytes;
        Hasher hasher;
        uint64_t size = 0;
        fill([&](std::string_view bytes) {
            if (size + bytes.size() > availableBytes)
                throw failure(concat("The drive of the cache, ", m_folder, ", is nearly full."),
                              "Free some space, or set BURNISH_CACHE to a folder on another drive.");
            file.write(size, bytes);
            hasher.add(bytes);
            size += bytes.size();
        });
        file.write(size, hasher.add(key).hex());
        createFolder(pathOf(key).parent_path());
        renamePath(partial, pathOf(key));
        m_bytesSinceTrim += size;
    } catch (...) {
        removeQuietly(partial);
        throw;
    }
    if (m_bytesSinceTrim > std::max(m_limitBytes / 20, minBytesBetweenTrims))
        trim();
}

File& Cache::lease() {
    if (!m_lease) {
        createFolder(leasesFolder());
        m_lease = std::make_unique<File>(leasesFolder() / randomId(), File::Mode::Replace);
        m_lease->tryLock();
    }
    return *m_lease;
}

void Cache::hold(const std::string& key) {
    try {
        if (m_pinned.insert(key).second)
            lease().write(lease().size(), key);
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): at worst it is evicted, and has to be made again.
    }
}

// Also removes the leases and temporaries of dead processes.
std::set<std::string> Cache::pinnedByAnyProcess() const {
    std::set<std::string> pinned = m_pinned;
    for (const fs::path& path : entriesOf(leasesFolder())) {
        if (!isHex(path.filename(), randomId().size()))
            continue;
        try {
            if (File(path, File::Mode::Read).isLockedByAnother()) {
                const std::string keys = readFile(path, UINT64_MAX);
                for (size_t offset = 0; offset < keys.size(); offset += hashDigits)
                    pinned.insert(keys.substr(offset, hashDigits));
            } else if (stampOf(path).bytes > 0 || isFile(partialOf(path))) { // Otherwise it may be about to be locked.
                removeQuietly(partialOf(path));
                removeQuietly(path);
            }
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): its process has just ended.
        }
    }
    return pinned;
}

void Cache::trim() {
    m_bytesSinceTrim = 0;
    std::vector<Entry> entries = listEntries(m_folder);
    const std::set<std::string> pinned = pinnedByAnyProcess();
    uint64_t total = 0;
    for (const Entry& entry : entries)
        total += entry.bytes;
    std::ranges::sort(entries, {}, &Entry::lastUsed);
    for (const Entry& entry : entries) {
        if (total > m_limitBytes && !pinned.contains(entry.key)) {
            removeQuietly(pathOf(entry.key));
            total -= entry.bytes;
        }
    }
}

} // namespace burnish
