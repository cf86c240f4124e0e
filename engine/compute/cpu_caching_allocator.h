#pragma once

#include <cstdint>

// A caching allocator for large CPU tensors. glibc unmaps such a block when it is freed, so each step would pay for
// page faults. The arena keeps its pages, and reuses them for blocks of any size. It also throws when RAM runs out,
// before the OOM killer would lose the unsaved steps.
namespace burnish {

// Installs it for the rest of the process, unless its address space cannot be reserved.
void useArena();

// Returns the free pages to the kernel.
void trimArena();

// While it lives, the arena releases free pages before it lets the RSS pass `bytes`.
class ArenaBudget {
public:
    explicit ArenaBudget(uint64_t bytes);
    ~ArenaBudget();
    ArenaBudget(const ArenaBudget&) = delete;
    ArenaBudget& operator=(const ArenaBudget&) = delete;
};

// The RAM still available for tensors, within any budget.
uint64_t spareHostBytes();

} // namespace burnish
