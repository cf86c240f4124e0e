#include "remote/machine.h"

#include "core/hash.h"
#include "core/os_resources.h"
#include "core/text.h"

#include <QSysInfo>
#include <QUrl>
#include <regex>

namespace burnish {
namespace {

Error badAddress(const std::string& problem) {
    return badInput(problem, "Give it as in `ssh root@host -p 1234 -i key`, or as a name in ~/.ssh/config, where any "
                             "other option can go.");
}

// An address is stored in a run's folder, so it may hold nothing that runs a command.
void requirePlainSetting(const std::string& setting) {
    static const std::set<std::string> plain{
        "hostkeyalias", "identitiesonly",      "identityfile",          "port",
        "user",         "serveraliveinterval", "stricthostkeychecking", "userknownhostsfile"};
    if (!plain.contains(asciiLower(setting.substr(0, setting.find_first_of("= ")))))
        throw badAddress(concat("A machine's address cannot hold `-o ", setting, "`."));
}

void requirePlainHost(const std::string& host) {
    static const std::regex plain(R"(\w[-\w.@:,+]*|[\w@:]*:[\w:]+)");
    if (!std::regex_match(host, plain))
        throw badAddress(concat("`", host, "` is not the name of a machine."));
}

void addOption(SshAddress& address, const std::string& flag, std::string value) {
    if (flag == "-L" || flag == "-R" || flag == "-D") // Sites add these for their web pages.
        return;
    if (flag == "-o")
        requirePlainSetting(value);
    else if (flag == "-i")
        value = resolvePath(value);
    else if (flag == "-p" && !std::regex_match(value, std::regex(R"(\d{1,5})")))
        throw badAddress(concat("`", value, "` is not a port."));
    else
        requirePlainHost(value);
    address.options.insert(address.options.end(), {flag, value});
}

void setDestination(SshAddress& address, const std::string& word) {
    if (!address.destination.empty())
        throw badAddress(concat("The address names two machines, or a command: `", word, "`."));
    address.destination = word;
    if (word.starts_with("ssh://") || std::ranges::count(word, ':') == 1) {
        const QUrl url(QString::fromStdString(word.starts_with("ssh://") ? word : "ssh://" + word));
        if (!url.isValid())
            throw badAddress(concat("`", word, "` is not the name of a machine."));
        address.destination = (url.userName() + (url.userName().isEmpty() ? "" : "@") + url.host()).toStdString();
        if (url.port() > 0)
            addOption(address, "-p", toText(url.port()));
    }
    requirePlainHost(address.destination);
}

} // namespace

SshAddress SshAddress::parse(const std::string& line) {
    std::string_view text = trimmed(line);
    if (text.starts_with("$ ")) // The prompt is often copied too.
        text.remove_prefix(2);
    std::vector<std::string> words = shellWords(std::string(text));
    if (words.empty() && !text.empty())
        throw badAddress(concat("`", text, "` has an open quote, or a character that is special to a shell."));
    if (!words.empty() && words.front() == "ssh")
        words.erase(words.begin());
    return of(words);
}

SshAddress SshAddress::of(const std::vector<std::string>& words) {
    SshAddress address;
    for (auto word = words.begin(); word != words.end(); ++word) {
        const std::string flag = word->substr(0, 2);
        if (!flag.starts_with('-'))
            setDestination(address, *word);
        else if (std::regex_match(*word, std::regex("-[ACTXYtv]+"))) // These are for a login.
            continue;
        else if (flag.size() < 2 || std::string_view("DJLRilop").find(flag[1]) == std::string_view::npos)
            throw badAddress(concat("A machine's address cannot hold `", *word, "`."));
        else if (word->size() > 2)
            addOption(address, flag, word->substr(2));
        else if (++word != words.end())
            addOption(address, flag, *word);
        else
            throw badAddress(concat("`", flag, "` has no value."));
    }
    if (address.destination.empty())
        throw badAddress("The address names no machine.");
    return address;
}

std::vector<std::string> SshAddress::words() const {
    std::vector<std::string> all = options;
    all.push_back(destination);
    return all;
}

std::string SshAddress::command() const {
    static const std::regex plain(R"([-\w.@:,+=/]+)");
    static const std::regex quote("'");
    std::string line = "ssh";
    for (const std::string& word : words())
        line +=
            std::regex_match(word, plain) ? " " + word : concat(" '", std::regex_replace(word, quote, R"('\'')"), "'");
    return line;
}

std::string Machine::name() const {
    const auto port = std::ranges::find(address.options, "-p");
    return port == address.options.end() ? address.destination : concat(address.destination, ":", *std::next(port));
}

std::string clientId() {
    return Hasher().add("burnish").add(QSysInfo::machineUniqueId().toStdString()).hex().substr(0, 12);
}

} // namespace burnish
