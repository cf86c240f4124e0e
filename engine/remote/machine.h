#pragma once

#include "core/files.h"
#include "hub/http_download.h"

#include <functional>

namespace burnish {

// An Error is about this key if the machine, and not the run, is at fault,
inline constexpr const char* machineKey = "--host";
// and about this one too if installOn() would mend it.
inline constexpr const char* installKey = "--install";

// Where ssh asks about an unknown host key, a passphrase or a password.
enum class Prompts : std::uint8_t { InTerminal, InDialog, Never };

// Set for the Burnish that ssh runs as its SSH_ASKPASS.
inline constexpr const char* askpassVariable = "BURNISH_ASKPASS";

struct SshAddress {
    std::string destination;          // [USER@]HOST
    std::vector<std::string> options; // Each flag with its value. None runs a command or opens a port.

    // What a rental site shows, as in `ssh root@host -p 1234 -i key`, or a destination alone.
    static SshAddress parse(const std::string& line);
    static SshAddress of(const std::vector<std::string>& words);
    std::vector<std::string> words() const;
    std::string command() const; // For a shell, and for parse().

    bool operator==(const SshAddress&) const = default;
};

struct Machine {
    SshAddress address;
    std::string folder; // Holds all that Burnish puts there. Empty for the default, in the home folder.
    bool sendsToken = false;

    // The destination, with any port.
    std::string name() const;
    bool isSame(const Machine& other) const { return address == other.address && folder == other.folder; }
    bool operator==(const Machine&) const = default;
};

struct RemoteGpu {
    std::string name;
    uint64_t bytes = 0;

    bool operator==(const RemoteGpu&) const = default;
};

// Tells this machine's files and runs from those of others that use the same host.
std::string clientId();

} // namespace burnish
