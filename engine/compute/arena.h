#pragma once

#include <cstdint>

// Where the CPU's large tensors live. glibc gives such a block back to the kernel when it is freed, so each step would
// pay for fresh pages. The arena keeps its pages, and reuses them for blocks of any size.
// It also throws when the machine has no more, where the kernel would kill the process and lose the unsaved steps.
namespace burnish {

// For the rest of the process. Where its address space cannot be reserved, LibTorch's own allocator stays.
void useArena();

// Gives the free pages back.
void trimArena();

// While it lives, the arena gives free pages back before it lets the process grow past `bytes`.
class ArenaBudget {
public:
    explicit ArenaBudget(uint64_t bytes);
    ~ArenaBudget();
    ArenaBudget(const ArenaBudget&) = delete;
    ArenaBudget& operator=(const ArenaBudget&) = delete;
};

// What the process could still take for tensors, within the machine and any budget.
uint64_t spareHostBytes();

} // namespace burnish
