#include "compute/cpu_caching_allocator.h"

#include "core/os_resources.h"

#include <c10/core/CPUAllocator.h>
#include <map>
#include <mutex>
#include <set>

namespace burnish {
namespace {

constexpr size_t reservedBytes = 1UL << 40U;
constexpr size_t hugePage = 2UL << 20U;
constexpr size_t smallestBlock = 16UL << 10U;
constexpr size_t blockAlignment = 256;
constexpr uint64_t bytesBetweenChecks = 32UL << 20U;
constexpr uint64_t headroomBytes = 128UL << 20U; // Kept free for the OS and for saving a checkpoint.

class Arena {
public:
    // It is never destroyed, since a tensor may outlive main().
    static Arena& instance() {
        static auto* const arena = new Arena;
        return *arena;
    }

    bool exists() const { return m_base != nullptr; }
    bool owns(const void* block) const { return exists() && block >= m_base && block < m_base + reservedBytes; }

    // Best fit.
    void* allocate(size_t requestedBytes) {
        const size_t bytes = (requestedBytes + blockAlignment - 1) / blockAlignment * blockAlignment;
        const std::scoped_lock lock(m_mutex);
        const auto best = m_freeBySize.lower_bound({bytes, 0});
        TORCH_CHECK_WITH(OutOfMemoryError, requestedBytes <= reservedBytes && best != m_freeBySize.end(),
                         "DefaultCPUAllocator");
        const auto [blockBytes, start] = *best;
        touch(start, bytes);
        removeFreeBlock(start);
        if (blockBytes > bytes)
            addFreeBlock(start + bytes, blockBytes - bytes);
        m_allocated[start] = bytes;
        m_allocatedBytes += bytes;
        return m_base + start;
    }

    void deallocate(void* block) {
        const std::scoped_lock lock(m_mutex);
        size_t start = static_cast<char*>(block) - m_base;
        size_t bytes = m_allocated.extract(start).mapped();
        m_allocatedBytes -= bytes;
        if (m_freeBlocks.contains(start + bytes))
            bytes += removeFreeBlock(start + bytes);
        const auto after = m_freeBlocks.lower_bound(start);
        if (after != m_freeBlocks.begin() && std::prev(after)->first + std::prev(after)->second == start) {
            start = std::prev(after)->first;
            bytes += removeFreeBlock(start);
        }
        addFreeBlock(start, bytes);
    }

    void trim() {
        const std::scoped_lock lock(m_mutex);
        releaseFreePages();
    }

    void setBudget(uint64_t bytes) {
        const std::scoped_lock lock(m_mutex);
        m_budget = bytes;
    }

    uint64_t spareBytes() {
        const std::scoped_lock lock(m_mutex);
        const uint64_t idle = std::ranges::count(m_resident, true) * hugePage - m_allocatedBytes;
        return idle + std::min(freeMemoryBytes(), m_budget - std::min(m_budget, residentBytes()));
    }

private:
    Arena() : m_base(reservePages(reservedBytes, hugePage)) {
        if (m_base != nullptr)
            addFreeBlock(0, reservedBytes);
    }

    void addFreeBlock(size_t start, size_t bytes) {
        m_freeBlocks[start] = bytes;
        m_freeBySize.emplace(bytes, start);
    }

    size_t removeFreeBlock(size_t start) {
        const size_t bytes = m_freeBlocks.extract(start).mapped();
        m_freeBySize.erase({bytes, start});
        return bytes;
    }

    void touch(size_t start, size_t bytes) {
        const auto end = static_cast<int64_t>((start + bytes + hugePage - 1) / hugePage);
        const auto first = static_cast<int64_t>(start / hugePage);
        m_resident.resize(std::max<size_t>(m_resident.size(), end));
        const uint64_t newBytes = std::count(m_resident.begin() + first, m_resident.begin() + end, false) * hugePage;
        m_bytesSinceCheck += newBytes;
        if (m_bytesSinceCheck >= bytesBetweenChecks) {
            m_bytesSinceCheck = 0;
            if (residentBytes() + newBytes + bytesBetweenChecks > m_budget ||
                freeMemoryBytes() < newBytes + headroomBytes) {
                releaseFreePages();
                TORCH_CHECK_WITH(OutOfMemoryError, freeMemoryBytes() >= bytes + headroomBytes, "DefaultCPUAllocator");
            }
        }
        std::fill(m_resident.begin() + first, m_resident.begin() + end, true);
    }

    void releaseFreePages() {
        for (const auto& [start, bytes] : m_freeBlocks) {
            const size_t first = (start + hugePage - 1) / hugePage;
            const size_t end = std::min((start + bytes) / hugePage, m_resident.size());
            if (first >= end)
                continue;
            discardPages(m_base + first * hugePage, (end - first) * hugePage);
            std::fill_n(m_resident.begin() + static_cast<int64_t>(first), end - first, false);
        }
        releaseFreedMemory();
    }

    std::mutex m_mutex;
    char* m_base;
    std::map<size_t, size_t> m_freeBlocks;            // Sizes by start.
    std::set<std::pair<size_t, size_t>> m_freeBySize; // The same, as size and start.
    std::unordered_map<size_t, size_t> m_allocated;
    uint64_t m_allocatedBytes = 0;
    std::vector<bool> m_resident; // For each page.
    uint64_t m_bytesSinceCheck = 0;
    uint64_t m_budget = UINT64_MAX;
};

// oneDNN asks for raw blocks, so one function must be able to free any of them.
void release(void* block) {
    if (Arena::instance().owns(block))
        Arena::instance().deallocate(block);
    else
        c10::GetDefaultCPUAllocator()->raw_deallocate(block);
}

class ArenaAllocator final : public c10::Allocator {
public:
    c10::DataPtr allocate(size_t bytes) override {
        void* block = bytes < smallestBlock ? c10::GetDefaultCPUAllocator()->raw_allocate(bytes)
                                            : Arena::instance().allocate(bytes);
        return {block, block, release, at::kCPU};
    }

    c10::DeleterFnPtr raw_deleter() const override { return release; }
    void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
};

} // namespace

void useArena() {
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) // Sanitizers need malloc.
    static auto* const allocator = new ArenaAllocator;
    if (Arena::instance().exists())
        c10::SetCPUAllocator(allocator, 1);
#endif
}

void trimArena() {
    Arena::instance().trim();
}

ArenaBudget::ArenaBudget(uint64_t bytes) {
    Arena::instance().setBudget(bytes);
}

ArenaBudget::~ArenaBudget() {
    Arena::instance().setBudget(UINT64_MAX);
}

uint64_t spareHostBytes() {
    return Arena::instance().spareBytes();
}

} // namespace burnish
