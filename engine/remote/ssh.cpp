#include "remote/ssh.h"

#include "core/installation.h"
#include "core/os_resources.h"
#include "core/text.h"

#include <QRegularExpression>

namespace burnish {
namespace {

constexpr int filesVanished = 24; // As when a checkpoint is pruned while it is copied.

// Only the words of ssh and rsync tell their failures apart.
bool mentions(const std::string& messages, std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(phrases, [&](const char* each) { return messages.find(each) != std::string::npos; });
}

bool mentionsFullDisk(const std::string& messages) {
    return mentions(messages, {"No space left on device", "Disk quota exceeded"});
}

// The first that is no greeting or warning.
std::string causeIn(const std::string& messages) {
    std::string cause = "the connection has closed";
    for (const std::string& line : split(messages, '\n')) {
        if (!trimmed(line).empty())
            cause = trimmed(line);
        if (line.starts_with("ssh:") || line.starts_with("rsync"))
            break;
    }
    return cause.ends_with('.') ? cause : cause + ".";
}

Error changedHostKey(const Machine& machine, const std::string& messages) {
    static const QRegularExpression advice("ssh-keygen -f [^\r\n]*");
    const std::string command = advice.match(QString::fromStdString(messages)).captured().toStdString();
    return badInput(concat("The host key of ", machine.name(),
                           " has changed. A new rental at an old address has a new "
                           "key, but so would someone who intercepts the connection."),
                    concat("If you expect the change, remove the old key with `",
                           command.empty() ? "ssh-keygen -R HOST" : command, "`, and try again."));
}

Error refusedLogin(const Machine& machine, const std::string& messages) {
    static const QRegularExpression keyProblem(R"((Load key "|Identity file |no such identity)[^\r\n]*[^\r\n.])");
    const std::string problem = keyProblem.match(QString::fromStdString(messages)).captured().toStdString();
    return badInput(
        concat(machine.name(), " has refused the login: ", problem.empty() ? causeIn(messages) : problem + "."),
        mentions(problem, {"bad permissions"})
            ? "Make the key readable by you alone, with `chmod 600`."
            : concat("Check the user and the key (-i), and that the machine has its public half. `",
                     machine.address.command(), "` must work in a terminal."));
}

// rsync splits its -e at spaces, and takes a doubled quote for a quote.
std::string asRemoteShell(const std::vector<std::string>& words) {
    QStringList quoted;
    for (const std::string& word : words)
        quoted << "'" + QString::fromStdString(word).replace("'", "''") + "'";
    return quoted.join(' ').toStdString();
}

std::string remotePathOf(const std::string& destination, const fs::path& folder) {
    const size_t hostStart = destination.rfind('@') + 1;
    const std::string host = destination.substr(hostStart);
    const bool isIpv6 = host.find(':') != std::string::npos;
    return concat(destination.substr(0, hostStart), isIpv6 ? concat("[", host, "]") : host, ":", folder, "/");
}

} // namespace

Subprocess::~Subprocess() {
    if (state() == NotRunning)
        return;
    terminate(); // rsync then keeps what has arrived, and ends its ssh.
    if (!waitForFinished(1000))
        kill();
    waitForFinished();
}

void Subprocess::launch(const std::vector<std::string>& command, const std::string& package) {
    QStringList words;
    for (const std::string& word : command)
        words << QFile::decodeName(word.c_str());
    start(words.front(), words.sliced(1));
    if (!waitForStarted())
        throw failure(concat("`", command.front(), "` cannot be started on this machine."),
                      concat("Install it, as with `sudo apt install ", package, "`."))
            .about({machineKey});
}

bool Subprocess::awaitOutput(const CancelCheck& poll) {
    poll();
    return bytesAvailable() > 0 || waitForReadyRead(20) || state() != NotRunning;
}

Ssh::Ssh(Machine machine, Prompts prompts) : m_machine(std::move(machine)), m_prompts(prompts) {}

// As git does, it gives OpenSSH's options only to a program named ssh.
std::vector<std::string> Ssh::command(bool isMaster) const {
    std::vector<std::string> words = shellWords(environmentVariable("BURNISH_SSH", "ssh"));
    if (words.empty())
        throw badInput("BURNISH_SSH has an open quote, or a character that is special to a shell.",
                       "Set it to a program and its options, as in `ssh -F my-config`.");
    words.insert(words.end(), m_machine.address.options.begin(), m_machine.address.options.end());
    if (fs::path(words.front()).filename() != "ssh")
        return words;
    std::vector<std::string> settings{"ClearAllForwardings=yes",
                                      "RequestTTY=no",
                                      "RemoteCommand=none",
                                      "ConnectTimeout=20",
                                      "ServerAliveInterval=5",
                                      "ServerAliveCountMax=4",
                                      "ControlPersist=no",
                                      isMaster ? "ControlMaster=yes" : "ControlMaster=no",
                                      concat("ControlPath=", m_sockets.filePath("master").toStdString())};
    if (m_prompts == Prompts::Never || !isMaster)
        settings.emplace_back("BatchMode=yes");
    for (const std::string& setting : settings)
        words.insert(words.end(), {"-o", setting});
    return words;
}

QProcessEnvironment Ssh::environment() const {
    QProcessEnvironment variables = QProcessEnvironment::systemEnvironment();
    if (m_prompts == Prompts::InDialog) {
        variables.insert("SSH_ASKPASS", QFile::decodeName(programFile().c_str()));
        variables.insert("SSH_ASKPASS_REQUIRE", "force");
        variables.insert(askpassVariable, "1");
    }
    return variables;
}

void Ssh::run(Subprocess& process, const std::string& script) const {
    std::vector<std::string> words = command(true);
    words.insert(words.end(), {m_machine.address.destination, concat("sh -c '", script, "'")});
    process.setProcessEnvironment(environment());
    process.setChildProcessModifier(ignoreInterrupts);
    process.launch(words, "openssh-client");
}

void Ssh::copy(const Transfer& transfer, const CancelCheck& poll) const {
    const bool sends = transfer.direction == Transfer::Direction::Send;
    std::vector<std::string> words{"rsync",
                                   "-s",
                                   "--recursive",
                                   "--times",
                                   "--omit-dir-times",
                                   "--timeout=120",
                                   "--partial-dir=.rsync-partial",
                                   "--info=progress2",
                                   "--no-inc-recursive",
                                   "--rsh=" + asRemoteShell(command(false))};
    if (sends)
        words.insert(words.end(), {"--copy-links", "--chmod=u+rwX,go="});
    else
        words.emplace_back("--chmod=D777,F666"); // Less this user's umask.
    if (!transfer.files.empty())
        words.insert(words.end(), {"--files-from=-", "--from0"});
    words.insert(words.end(), transfer.options.begin(), transfer.options.end());
    const std::string here = concat(transfer.here, "/");
    const std::string there = remotePathOf(m_machine.address.destination, transfer.there);
    words.insert(words.end(), {"--", sends ? here : there, sends ? there : here});

    Subprocess rsync;
    rsync.setProcessEnvironment(environment());
    rsync.setChildProcessModifier(leaveTerminal);
    rsync.launch(words, "rsync");
    for (const fs::path& file : transfer.files)
        rsync.write(file.c_str(), std::ssize(file.native()) + 1);
    rsync.closeWriteChannel();
    static const QRegularExpression percent(R"((\d+)%[^%]*$)");
    while (rsync.awaitOutput(poll))
        if (const auto progress = percent.match(rsync.readAll()); progress.hasMatch() && transfer.onProgress)
            transfer.onProgress(progress.captured(1).toInt());

    const int code = rsync.exitStatus() == QProcess::NormalExit ? rsync.exitCode() : sshFailed;
    const std::string messages = rsync.readAllStandardError().toStdString();
    if (!sends && mentionsFullDisk(messages))
        throw failure(concat("The drive of ", transfer.here, " is full. The run goes on at ", m_machine.name(), "."),
                      "Free some space here, and resume the run to fetch the rest.");
    static const std::set<int> ofBrokenLink{10, 12, 20, 30, 35};
    if (code != 0 && code != filesVanished)
        throwFailure(ofBrokenLink.contains(code) ? sshFailed : code, messages);
}

void Ssh::throwFailure(int exitCode, const std::string& messages) const {
    const std::string name = m_machine.name();
    const std::string login = concat("`", m_machine.address.command(), "`");
    if (mentionsFullDisk(messages))
        throw diskFullOn(m_machine);
    if (mentions(messages, {"REMOTE HOST IDENTIFICATION HAS CHANGED"}))
        throw changedHostKey(m_machine, messages).about({machineKey});
    if (mentions(messages, {"Host key verification failed"}))
        throw badInput(concat("The host key of ", name, " is unknown, and has not been accepted."),
                       concat("Run ", login, " once, and accept the key if it is the one that you expect."))
            .about({machineKey});
    if (mentions(messages, {"Permission denied (", "Too many authentication failures"}))
        throw refusedLogin(m_machine, messages).about({machineKey});
    if (mentions(messages, {"mkdir: "}))
        throw badInput(concat("Burnish cannot make its folder on ", name, ": ", causeIn(messages)),
                       "Choose one that this user may write to (--host-folder on the command line).")
            .about({machineKey});
    if (mentions(messages, {"protocol version mismatch"}))
        throw failure(concat("The shell on ", name, " prints text when it starts, which breaks rsync."),
                      "Have its ~/.bashrc print only in an interactive shell.")
            .about({machineKey});
    if (exitCode == sshFailed)
        throw Unreachable(failure(concat(name, " cannot be reached: ", causeIn(messages)),
                                  "Check the address and the network, and that the machine is running.")
                              .about({machineKey}));
    throw failure(concat("A command for ", name, " has failed: ", causeIn(messages)),
                  concat("Check that ", login,
                         " can run commands and write to its folder. A rental site's proxy often "
                         "cannot: use the address for direct TCP."))
        .about({machineKey});
}

Error diskFullOn(const Machine& machine) {
    return failure(concat("The disk of ", machine.name(), " is full."),
                   "Free some space there, or give Burnish a folder on a larger drive, such as /workspace/burnish "
                   "(--host-folder on the command line).")
        .about({machineKey})
        .withSystemCode(ENOSPC);
}

} // namespace burnish
