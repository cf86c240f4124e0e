#include "remote/connection.h"

#include "core/installation.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "hub/hub_environment.h"
#include "remote/agent.h"

namespace burnish {
namespace {

constexpr std::string_view greetingMark = "burnish-host ";
constexpr double silenceSeconds = 120;

// Any login shell must pass it on, so it has no single quote, backslash or line break. The folder comes on its input.
// A chosen folder takes the downloads too, since a rental's system disk is small. Without an agent, `cat` keeps the
// connection open for rsync.
std::string bootstrapScript() {
    return concat(
        R"(umask 077; IFS= read -r folder; cd; PATH="$PATH:$HOME/.local/bin"; )", R"(mkdir -p -- "${folder:-)",
        HostFolder::defaultName, R"(}" && cd -- "${folder:-)", HostFolder::defaultName, R"(}" || exit 1; )",
        R"(test -z "$folder" || export XDG_CACHE_HOME="$PWD/cache"; export BURNISH_CACHE="$PWD/cache/data"; )",
        R"(kind=none; program=$(command -v burnish) && kind=path; )",
        R"(test -e program/whole && kind=installed && program="$PWD/program/bin/burnish"; )",
        R"(rsync=no; command -v rsync >/dev/null && rsync=yes; )", "echo; echo ", greetingMark,
        R"($(uname -m) $rsync $kind; pwd; )",
        R"(test $kind = none || "$program" agent "$PWD"; echo; echo no-agent; exec cat >/dev/null)");
}

} // namespace

Connection::Connection(const Machine& machine, Prompts prompts, CancelCheck poll)
    : m_ssh(machine, prompts), m_poll(std::move(poll)) {
    if (machine.folder.find('\n') != std::string::npos)
        throw badInput(concat("The folder on ", machine.name(), " has a line break in its name."), "Choose another.");
    m_ssh.run(m_process, bootstrapScript());
    m_process.write(concat(machine.folder.substr(machine.folder.starts_with("~/") ? 2 : 0), "\n").c_str());
    readGreeting();
}

void Connection::readGreeting() {
    std::string line;
    while (!line.starts_with(greetingMark))
        line = readLine();
    std::vector<std::string> facts = split(line.substr(greetingMark.size()), ' ');
    facts.resize(3);
    const std::string name = machine().name();
    if (facts[1] != "yes")
        throw failure(concat(name, " has no `rsync`, which carries the files."),
                      "Install it there, as with `apt-get update && apt-get install -y rsync`.")
            .about({machineKey});
    m_hasProgram = facts[2] != "none";
    m_isInstalledCopy = facts[2] == "installed";
    if (!m_hasProgram && facts[0] != "x86_64")
        throw failure(concat(name, " has no Burnish, and this one does not run on its ", facts[0], " processor."),
                      "Rent an x86-64 machine, or build Burnish there and put it on the PATH.")
            .about({machineKey});
    m_folder = {readLine()};
    while (line != agentMark && line != "no-agent")
        line = readLine();
    if (line == agentMark)
        m_hello = readFrame().get<Hello>();
}

std::optional<Error> Connection::programProblem() const {
    if (hasAgent() && (m_isInstalledCopy ? m_hello->build == buildName() : m_hello->version == version()))
        return std::nullopt;
    return failure(concat(machine().name(), m_hasProgram ? " has another version of Burnish." : " has no Burnish."),
                   concat("Burnish can copy itself into ", m_folder.program(),
                          " there, without root, and fetch its CUDA libraries (--install on the command line)."))
        .about({machineKey, installKey});
}

// There is no time limit before the greeting, since ssh may be asking the user.
void Connection::readMore() {
    for (const Stopwatch silence; m_process.bytesAvailable() == 0;) {
        if (!m_process.awaitOutput(m_poll))
            m_ssh.throwFailure(m_process.exitStatus() == QProcess::NormalExit && m_folder.root.empty()
                                   ? m_process.exitCode()
                                   : sshFailed,
                               m_process.readAllStandardError().toStdString());
        if (m_hello && m_process.bytesToWrite() == 0 && silence.seconds() > silenceSeconds)
            m_ssh.throwFailure(sshFailed, "It does not answer");
    }
    m_received += m_process.readAll().toStdString();
}

std::string Connection::readLine() {
    while (m_received.find('\n') == std::string::npos)
        readMore();
    std::string line = firstLine(m_received);
    m_received.erase(0, line.size() + 1);
    return line;
}

nlohmann::json Connection::readFrame() {
    for (;; readMore()) {
        if (m_received.starts_with("\nno-agent"))
            m_ssh.throwFailure(sshFailed, "Burnish has ended there");
        std::string_view rest = m_received;
        if (std::optional<nlohmann::json> frame = takeFrame(rest)) {
            m_received.erase(0, m_received.size() - rest.size());
            return *std::move(frame);
        }
    }
}

nlohmann::json Connection::exchange(const Call& call, const std::function<void(uint64_t, uint64_t)>& onProgress) {
    if (!hasAgent())
        throw Error(programProblem().value());
    m_process.write(QByteArray::fromStdString(frameOf(call)));
    while (true) {
        const nlohmann::json frame = readFrame();
        if (frame.contains("error"))
            throw errorOn(machine(), frame.at("error").get<Error>());
        if (frame.contains("reply"))
            return frame.at("reply");
        if (onProgress)
            onProgress(frame.at("done"), frame.at("total"));
    }
}

Error errorOn(const Machine& machine, const Error& error) {
    std::string remedy = error.remedy();
    if (error.systemCode() == ENOSPC || error.systemCode() == EDQUOT)
        remedy = diskFullOn(machine).remedy();
    if (error.isAbout(hubTokenKey) && !machine.sendsToken)
        remedy += " Your token stays here unless you allow it in the machine's settings, or with --send-token.";
    return Error(error.kind(), concat("On ", machine.name(), ": ", error.problem()), remedy, error.wanted())
        .about(error.keys())
        .withSystemCode(error.systemCode());
}

} // namespace burnish
