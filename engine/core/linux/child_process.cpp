#include "core/child_process.h"

#include "core/error.h"
#include "core/text.h"

#include <csignal>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace burnish {

ChildProcess::ChildProcess(const fs::path& program, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), program);
    std::vector<char*> pointers(arguments.size() + 1);
    for (size_t index = 0; index < arguments.size(); ++index)
        pointers[index] = arguments[index].data();

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int cause = posix_spawn(&m_pid, program.c_str(), nullptr, &attributes, pointers.data(), environ);
    posix_spawnattr_destroy(&attributes);
    if (cause != 0)
        throw failure(concat("Cannot start ", program, ": ", std::generic_category().message(cause), "."),
                      "Check that Burnish is still installed there, or use one device.");
}

ChildProcess::~ChildProcess() {
    if (hasEnded())
        return;
    kill(m_pid, SIGKILL);
    while (waitpid(m_pid, nullptr, 0) < 0 && errno == EINTR) {
    }
}

bool ChildProcess::hasEnded() {
    if (m_pid != 0 && waitpid(m_pid, nullptr, WNOHANG) != 0)
        m_pid = 0;
    return m_pid == 0;
}

} // namespace burnish
