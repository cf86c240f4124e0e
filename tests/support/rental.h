#pragma once

#include "remote/host_folder.h"
#include "support/slow_link.h"
#include "support/support.h"

#include <QProcess>
#include <QStandardPaths>

namespace burnish::testing {

// A real sshd on the loopback address, with keys, a home and a PATH of its own. While it lives, BURNISH_SSH knows it as
// `rental`.
class Rental {
public:
    Rental() {
        for (const char* key : {"host-key", "user-key", "other-key"})
            QProcess::execute("ssh-keygen", {"-q", "-t", "ed25519", "-N", "", "-f", toQString(m_keys / key)});
        for (const char* program : {"cat", "dirname", "mkdir", "readlink", "rsync", "sh", "uname"})
            addProgram(program, QStandardPaths::findExecutable(program).toStdString());
        addProgram("burnish", programPath());
        knowHostKey("host-key");
        useKey("user-key");
        start();
    }
    ~Rental() {
        stop();
        qunsetenv("BURNISH_SSH");
    }
    Rental(const Rental&) = delete;
    Rental& operator=(const Rental&) = delete;

    // Of its sessions, from the next one on.
    void setVariable(const std::string& name, const std::string& value) {
        m_variables[name] = value;
        stop();
        start();
    }

    // Of each file that is written there.
    void limitDisk(int64_t bytes) {
        m_variables["LD_PRELOAD"] = QCoreApplication::applicationDirPath().toStdString() + "/libfull_disk.so";
        setVariable("FULL_DISK_BYTES", toText(bytes));
    }

    void addProgram(const std::string& name, const fs::path& file) const {
        fs::create_directories(m_keys / "bin");
        fs::create_symlink(file, m_keys / "bin" / name);
    }
    void removeProgram(const std::string& name) const { fs::remove(m_keys / "bin" / name); }

    // Both take "host-key", "user-key" or "other-key".
    void knowHostKey(const std::string& key) const {
        m_keys.write("known", concat("rental ", contentOf(m_keys / (key + ".pub"))));
    }
    void useKey(const std::string& key) const {
        const fs::path config = m_keys.write(
            "config",
            concat("Host ", m_names, "\nHostName 127.0.0.1\nHostKeyAlias rental\nPort ", link.port(), "\nIdentityFile ",
                   m_keys / key, "\nProxyCommand none\nIdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile ",
                   knownHosts(), "\nGlobalKnownHostsFile /dev/null\nKexAlgorithms curve25519-sha256\n",
                   "Host *\nProxyCommand false\n"));
        qputenv("BURNISH_SSH", concat("ssh -F ", config).c_str());
    }
    // No other name reaches it.
    void rename(const std::string& name) {
        m_names = name;
        useKey("user-key");
    }
    fs::path userKey() const { return m_keys / "user-key"; }
    fs::path knownHosts() const { return m_keys / "known"; }

    HostFolder folder() const { return {home / HostFolder::defaultName}; }

private:
    void start() {
        std::string variables;
        for (const auto& [name, value] : m_variables)
            variables += concat(" \"", name, "=", value, "\"");
        const fs::path config = m_keys.write(
            "sshd-config", concat("ListenAddress 127.0.0.1:", m_port, "\nHostKey ", m_keys / "host-key",
                                  "\nAuthorizedKeysFile ", m_keys / "user-key.pub",
                                  "\nPidFile none\nStrictModes no\nPasswordAuthentication no\n"
                                  "KbdInteractiveAuthentication no\nPermitUserRC no\nLogLevel QUIET\nSetEnv",
                                  variables, "\n"));
        std::error_code ignored;
        fs::create_directories("/run/sshd", ignored); // Only root's sshd needs it.
        m_server.start("/usr/sbin/sshd", {"-D", "-e", "-f", toQString(config)});
        while (!LoopbackSocket().connect(m_port))
            if (m_server.waitForFinished(10) || m_server.state() == QProcess::NotRunning)
                throw std::runtime_error("sshd has not started: " + m_server.readAllStandardError().toStdString());
    }

    void stop() {
        m_server.kill();
        m_server.waitForFinished();
    }

    Scratch m_keys;
    std::string m_names = "rental next";
    uint16_t m_port = LoopbackSocket().listen();

public:
    Scratch home; // A job ends when its folder goes.
    SlowLink link{m_port};

private:
    std::map<std::string, std::string> m_variables{
        {"HOME", home.path()}, {"PATH", m_keys / "bin"}, {"OMP_NUM_THREADS", qgetenv("OMP_NUM_THREADS").toStdString()}};
    QProcess m_server;
};

} // namespace burnish::testing
