#include "core/os_resources.h"

#include <algorithm>
#include <csignal>
#include <fstream>
#include <malloc.h>
#include <memory>
#include <pwd.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <wordexp.h>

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

// This process's cgroup and its ancestors, whose limits all apply.
std::vector<fs::path> controlGroups() {
    std::vector<fs::path> groups{"/sys/fs/cgroup"};
    std::ifstream file("/proc/self/cgroup");
    for (std::string line; std::getline(file, line);)
        if (line.starts_with("0::/"))
            for (const fs::path& part : fs::path(line.substr(4)))
                groups.push_back(groups.back() / part);
    return groups;
}

// As on a machine that Burnish has put itself on, with its own glibc. The kernel then takes ld.so for the program.
bool isRunByLoader() {
    return getauxval(AT_BASE) == 0;
}

} // namespace

uint64_t totalMemoryBytes() {
    return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

uint64_t freeMemoryBytes() {
    uint64_t free = numberIn("/proc/meminfo", "MemAvailable:", 0) * 1024;
    for (const fs::path& group : controlGroups()) {
        const uint64_t limit = numberIn(group / "memory.max", "", UINT64_MAX);
        free = std::min(free, limit - std::min(limit, numberIn(group / "memory.stat", "anon", 0)));
    }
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

int usableCores() {
    cpu_set_t allowed;
    int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    for (const fs::path& group : controlGroups())
        if (int64_t quota = 0, period = 0; std::ifstream(group / "cpu.max") >> quota >> period) // No quota is "max".
            cores = std::clamp<int64_t>(quota / period, 1, cores);
    return static_cast<int>(cores);
}

size_t decodeThreadCount() {
    constexpr uint64_t bytesPerWorker = 1UL << 30U; // The pixels of an image at the size limit.
    return std::clamp<uint64_t>(freeMemoryBytes() / bytesPerWorker, 1, usableCores());
}

bool isUnderWsl() {
    return access("/dev/dxg", F_OK) == 0;
}

// On Linux each thread has a niceness of its own. At +10 it gets about a tenth of a contended core.
void lowerThreadPriority() {
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 10);
}

std::string environmentVariable(const char* name, const std::string& fallback) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : fallback;
}

void setEnvironmentVariable(const char* name, const std::string& value) noexcept {
    setenv(name, value.c_str(), 1);
}

// In a container, the user may have no account.
fs::path homeFolder() {
    static const fs::path passwdHome = [] {
        const passwd* account = getpwuid(getuid());
        return account != nullptr ? account->pw_dir : "/";
    }();
    return environmentVariable("HOME", passwdHome);
}

fs::path executablePath() {
    return isRunByLoader() ? executableImage() : fs::read_symlink(executableImage());
}

fs::path executableImage() {
    return isRunByLoader() ? program_invocation_name : "/proc/self/exe";
}

std::vector<std::string> shellWords(const std::string& line) {
    wordexp_t parsed{};
    if (wordexp(line.c_str(), &parsed, WRDE_NOCMD) != 0)
        return {};
    std::vector<std::string> words(parsed.we_wordv, parsed.we_wordv + parsed.we_wordc);
    wordfree(&parsed);
    return words;
}

void ignoreInterrupts() noexcept {
    std::signal(SIGINT, SIG_IGN);
}

void leaveTerminal() noexcept {
    setsid();
}

int64_t processId() {
    return getpid();
}

// Reads the mapped size, which is 0 for a zombie.
bool isAlive(int64_t process) {
    return numberIn(fs::path("/proc") / std::to_string(process) / "statm", "", 0) > 0;
}

std::optional<int> terminalColumns() {
    if (isatty(STDERR_FILENO) != 1)
        return std::nullopt;
    winsize size{};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

ProcessorTicks processorTicks() {
    std::ifstream times("/proc/stat");
    times.ignore(4); // "cpu "
    ProcessorTicks total;
    for (uint64_t field = 0, ticks = 0; field < 8 && times >> ticks; ++field) {
        total.all += ticks;
        total.busy += field == 3 || field == 4 ? 0 : ticks; // idle and iowait.
    }
    return total;
}

double runQueueSeconds() {
    double seconds = 0;
    for (const fs::path& thread : entriesOf("/proc/self/task"))
        if (uint64_t running = 0, waiting = 0; std::ifstream(thread / "schedstat") >> running >> waiting)
            seconds += 1e-9 * static_cast<double>(waiting);
    return seconds;
}

char* reservePages(size_t bytes, size_t alignment) {
    size_t spaceBytes = bytes + alignment;
    void* space = mmap(nullptr, spaceBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED)
        return nullptr;
    auto* start = static_cast<char*>(std::align(alignment, bytes, space, spaceBytes));
    madvise(start, bytes, MADV_HUGEPAGE);
    madvise(start, bytes, MADV_DONTDUMP);
    return start;
}

void discardPages(char* start, size_t bytes) {
    madvise(start, bytes, MADV_DONTNEED);
}

void releaseFreedMemory() {
    malloc_trim(0);
}

} // namespace burnish
