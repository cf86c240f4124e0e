#pragma once

#include "remote/host_folder.h"
#include "remote/ssh.h"
#include "remote/wire.h"

namespace burnish {

// An ssh session with the agent on a machine. Any call may throw Unreachable. It belongs to one thread.
class Connection {
public:
    // Succeeds without Burnish there, so that it can be installed.
    Connection(const Machine& machine, Prompts prompts, CancelCheck poll);

    const Ssh& ssh() const { return m_ssh; }
    const Machine& machine() const { return m_ssh.machine(); }
    const HostFolder& folder() const { return m_folder; }
    void setPoll(CancelCheck poll) { m_poll = std::move(poll); }

    bool hasAgent() const { return m_hello && m_hello->protocol == protocolVersion; }
    // Why it cannot start a run until Burnish is put there. Another version may still serve the jobs that it has.
    std::optional<Error> programProblem() const;

    template <class Kind>
    Kind::Reply call(Kind kind, const std::function<void(uint64_t done, uint64_t total)>& onProgress = {}) {
        return exchange(Call(std::move(kind)), onProgress).template get<typename Kind::Reply>();
    }

private:
    void readGreeting();
    std::string readLine();
    nlohmann::json readFrame();
    void readMore();
    nlohmann::json exchange(const Call& call, const std::function<void(uint64_t, uint64_t)>& onProgress);

    Ssh m_ssh;
    CancelCheck m_poll;
    Subprocess m_process;
    std::string m_received;
    HostFolder m_folder;
    bool m_isInstalledCopy = false;
    bool m_hasProgram = false;
    std::optional<Hello> m_hello;
};

// An error from the host, with a remedy that can be followed from here.
Error errorOn(const Machine& machine, const Error& error);

} // namespace burnish
