#pragma once

#include "core/files.h"

// What only the operating system knows.
namespace burnish {

// What can be taken without swapping, and within the limit of a container.
uint64_t freeMemoryBytes();
// What this process has in memory now, and the most that it has had.
uint64_t residentBytes();
uint64_t peakResidentBytes();
// The largest number when the drive does not say.
uint64_t freeDiskBytes(const fs::path& folder);

// How many pictures to decode at once: one for each core, unless memory is short.
size_t workerCount();

// From now on this thread, and those that it starts, give way to the others. It cannot be undone.
void lowerThreadPriority();

// `fallback` stands for one that is unset or empty.
std::string environmentVariable(const char* name, const std::string& fallback = {});

bool isAlive(int64_t process);

// The allocator otherwise keeps the gaps that freed tensors leave, which can add up to gigabytes.
void releaseFreedMemory();

} // namespace burnish
