#pragma once

#include "core/files.h"

#include <vector>

namespace burnish {

// A child process, killed on destruction. It has a process group of its own, so a Ctrl-C reaches only its parent.
class ChildProcess {
public:
    ChildProcess(const fs::path& program, std::vector<std::string> arguments);
    ~ChildProcess();
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;

    bool hasEnded();

private:
    int m_pid = 0; // 0 once it has ended.
};

} // namespace burnish
