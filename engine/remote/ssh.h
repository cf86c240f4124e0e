#pragma once

#include "remote/machine.h"

#include <QProcess>
#include <QTemporaryDir>

// The system's ssh and rsync.
namespace burnish {

inline constexpr int sshFailed = 255; // Its exit code for a failure of its own.

// The machine cannot be reached, which may pass.
struct Unreachable : Error {
    explicit Unreachable(Error error) : Error(std::move(error)) {}
};

// Its destructor kills the program.
class Subprocess : public QProcess {
public:
    Subprocess() = default;
    ~Subprocess() override;
    Subprocess(const Subprocess&) = delete;
    Subprocess& operator=(const Subprocess&) = delete;

    void launch(const std::vector<std::string>& command, const std::string& package);
    // Waits a moment for output. False once the program has ended and all is read.
    bool awaitOutput(const CancelCheck& poll);
};

struct Transfer {
    enum class Direction : std::uint8_t { Send, Fetch };

    Direction direction = Direction::Send;
    fs::path here; // Two folders.
    fs::path there;
    std::vector<fs::path> files; // Inside them. If there are none, all that the options let through.
    std::vector<std::string> options;
    std::function<void(int percent)> onProgress;
};

// Paths travel inside rsync's protocol, so no shell sees them.
class Ssh {
public:
    Ssh(Machine machine, Prompts prompts);

    const Machine& machine() const { return m_machine; }
    // Transfers share this process's connection for as long as it runs.
    void run(Subprocess& process, const std::string& script) const;
    // Blocks, on any thread. rsync checks each file's checksum before it gives the file its name.
    void copy(const Transfer& transfer, const CancelCheck& poll) const;
    // For a program that has ended with these messages. Throws Unreachable, or any other Error.
    [[noreturn]] void throwFailure(int exitCode, const std::string& messages) const;

private:
    std::vector<std::string> command(bool isMaster) const;
    QProcessEnvironment environment() const;

    Machine m_machine;
    Prompts m_prompts;
    QTemporaryDir m_sockets{"/tmp/burnish-ssh-XXXXXX"}; // TMPDIR may be too long for a socket's name.
};

Error diskFullOn(const Machine& machine);

} // namespace burnish
