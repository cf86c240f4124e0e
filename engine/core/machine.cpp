#include "core/machine.h"

#include <algorithm>
#include <fstream>
#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>

namespace burnish {
namespace {

// The number that follows `label` in one of the kernel's files, or that the file starts with.
uint64_t numberIn(const fs::path& path, std::string_view label, uint64_t fallback) {
    std::ifstream file(path);
    for (std::string word; !label.empty() && file >> word && word != label;) {
    }
    uint64_t number = 0;
    return file >> number ? number : fallback;
}

fs::path ownControlGroup() {
    std::ifstream file("/proc/self/cgroup");
    for (std::string line; std::getline(file, line);)
        if (line.starts_with("0::/"))
            return line.substr(4);
    return {};
}

} // namespace

uint64_t freeMemoryBytes() {
    uint64_t free = numberIn("/proc/meminfo", "MemAvailable:", 0) * 1024;
    const auto keepWithin = [&](const fs::path& group) {
        const uint64_t limit = numberIn(group / "memory.max", "", UINT64_MAX);
        free = std::min(free, limit - std::min(limit, numberIn(group / "memory.stat", "anon", 0)));
    };
    fs::path group = "/sys/fs/cgroup";
    keepWithin(group);
    for (const fs::path& part : ownControlGroup())
        keepWithin(group /= part);
    return free;
}

uint64_t residentBytes() {
    return numberIn("/proc/self/status", "VmRSS:", 0) * 1024;
}

uint64_t peakResidentBytes() {
    return numberIn("/proc/self/status", "VmHWM:", 0) * 1024;
}

uint64_t freeDiskBytes(const fs::path& folder) {
    std::error_code error;
    const fs::space_info space = fs::space(folder, error);
    return error || space.capacity == 0 ? UINT64_MAX : space.available;
}

size_t workerCount() {
    constexpr uint64_t bytesPerWorker = 1UL << 30U; // The pixels of a picture at the size limit.
    cpu_set_t allowed;
    const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return std::clamp<uint64_t>(freeMemoryBytes() / bytesPerWorker, 1, cores);
}

// On Linux each thread has a niceness of its own. Ten more leaves it a tenth of a core that another thread wants.
void lowerThreadPriority() {
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 10);
}

std::string environmentVariable(const char* name, const std::string& fallback) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : fallback;
}

// One that has ended but has not been reaped maps no memory.
bool isAlive(int64_t process) {
    return numberIn(fs::path("/proc") / std::to_string(process) / "statm", "", 0) > 0;
}

void releaseFreedMemory() {
    malloc_trim(0);
}

} // namespace burnish
