#pragma once

#include "core/files.h"

#include <optional>

// Operating system queries and calls.
namespace burnish {

uint64_t totalMemoryBytes();
// RAM available without swapping, within any cgroup limit.
uint64_t freeMemoryBytes();
// This process's current and peak RSS.
uint64_t residentBytes();
uint64_t peakResidentBytes();
// UINT64_MAX if the drive does not say.
uint64_t freeDiskBytes(const fs::path& folder);

// The cores in this process's affinity mask, within any cgroup quota.
int usableCores();
// How many images to decode at once: one for each core, unless memory is short.
size_t decodeThreadCount();

bool isUnderWsl();

// Raises the niceness of this thread, and of those that it starts, for good.
void lowerThreadPriority();

// Returns `fallback` if the variable is unset or empty.
std::string environmentVariable(const char* name, const std::string& fallback = {});
// Not thread-safe: call it before any thread starts.
void setEnvironmentVariable(const char* name, const std::string& value) noexcept;

// $HOME, or else the home in the user's passwd entry.
fs::path homeFolder();
fs::path executablePath();
// Opens the running executable, even once an update has replaced its file, unless ld.so was told to run it.
fs::path executableImage();
int64_t processId();
bool isAlive(int64_t process);

// Splits as a shell does, with quotes, `~` and variables, but runs nothing. Empty if the line holds any other syntax.
std::vector<std::string> shellWords(const std::string& line);
// For a child, between fork and exec. It keeps the terminal for prompts, but a Ctrl-C reaches only its parent.
void ignoreInterrupts() noexcept;
// Likewise, for one that needs no terminal.
void leaveTerminal() noexcept;

// The width of stderr, if it is a terminal.
std::optional<int> terminalColumns();

// CPU time since boot, summed over all cores.
struct ProcessorTicks {
    uint64_t busy = 0;
    uint64_t all = 0;
};

ProcessorTicks processorTicks();
// The total time that this process's live threads have spent on the run queue.
double runQueueSeconds();

// mmaps address space that uses RAM only once written, in huge pages if possible. Null on failure.
char* reservePages(size_t bytes, size_t alignment);
// MADV_DONTNEED: frees their RAM, and keeps the address space.
void discardPages(char* start, size_t bytes);

// malloc_trim. Freed tensors can otherwise leave gigabytes of holes in the heap.
void releaseFreedMemory();

} // namespace burnish
