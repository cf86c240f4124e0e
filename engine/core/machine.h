#pragma once

#include "core/files.h"

#include <optional>

// What only the operating system knows.
namespace burnish {

uint64_t totalMemoryBytes();
// What can be taken without swapping, and within the limit of a container.
uint64_t freeMemoryBytes();
// What this process has in memory now, and the most that it has had.
uint64_t residentBytes();
uint64_t peakResidentBytes();
// The largest number when the drive does not say.
uint64_t freeDiskBytes(const fs::path& folder);

// Those that this process may run on, within the quota of a container.
int usableCores();
// How many images to decode at once: one for each core, unless memory is short.
size_t workerCount();

// Under Windows' subsystem for Linux.
bool isUnderWsl();

// From now on this thread, and those that it starts, give way to the others. It cannot be undone.
void lowerThreadPriority();

// `fallback` stands for one that is unset or empty.
std::string environmentVariable(const char* name, const std::string& fallback = {});
// Only while the program has one thread.
void setEnvironmentVariable(const char* name, const std::string& value) noexcept;

// Without HOME, it is that of the user's account.
fs::path homeFolder();
fs::path runningProgram();
// Its bytes, even once an update has replaced the file.
fs::path runningProgramImage();
int64_t processId();
bool isAlive(int64_t process);

// Of the terminal that standard error goes to, if it goes to one.
std::optional<int> terminalColumns();

// Since the machine started, over all its cores.
struct ProcessorTicks {
    uint64_t busy = 0;
    uint64_t all = 0;
};

ProcessorTicks processorTicks();
// How long this process's living threads have been ready to run without a core, in all.
double secondsWaitedForCores();

// Address space that takes memory only where it is written to, in huge pages if it can. Null if that is refused.
char* reservePages(size_t bytes, size_t alignment);
// Gives their memory back, and keeps them reserved.
void discardPages(char* start, size_t bytes);

// The allocator otherwise keeps the gaps that freed tensors leave, which can add up to gigabytes.
void releaseFreedMemory();

} // namespace burnish
