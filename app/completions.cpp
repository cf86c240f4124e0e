#include "app/command_outline.h"
#include "core/text.h"

#include <iostream>

namespace burnish {
namespace {

using Commands = std::vector<CommandOutline>;

// Single-quotes the text for bash, fish or zsh, and backslash-escapes the characters in `special`.
std::string inQuotes(std::string_view text, std::string_view special = {}) {
    std::string result = "'";
    for (const char letter : text) {
        if (special.find(letter) != std::string_view::npos)
            result += '\\';
        result += letter == '\'' ? R"('\'')" : std::string(1, letter);
    }
    return result + "'";
}

// With no matching word, bash falls back to completing paths.
std::string forBash(const Commands& commands) {
    std::string names;
    std::string cases;
    for (const CommandOutline& command : commands) {
        names += command.name + " ";
        std::vector<std::string> flags;
        std::vector<std::string> firstWords;
        for (const OptionOutline& option : command.options) {
            if (option.isNamed())
                flags.push_back(option.name);
            else if (firstWords.empty())
                firstWords = option.choices;
            if (option.isNamed() && !option.choices.empty())
                cases += concat("    '", command.name, " ", option.name, " '*) words='", join(option.choices, " "),
                                "' ;;\n");
        }
        cases += concat("    '", command.name, " '*' -'*) words='", join(flags, " "), "' ;;\n");
        if (!firstWords.empty())
            cases += concat("    '", command.name, " ", command.name, " '*) words='", join(firstWords, " "), "' ;;\n");
    }
    return concat("_burnish() {\n    local words=\n    case \"${COMP_WORDS[1]} $3 $2\" in\n", cases, "    esac\n",
                  "    ((COMP_CWORD > 1)) || words='", names, "--help --version'\n",
                  "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\n",
                  "complete -o default -F _burnish burnish\n");
}

std::string forFish(const Commands& commands) {
    std::string script = "complete -c burnish -n __fish_use_subcommand -l help\n"
                         "complete -c burnish -n __fish_use_subcommand -l version\n";
    for (const CommandOutline& command : commands) {
        script += concat("complete -c burnish -n __fish_use_subcommand -a ", command.name, " -d ",
                         inQuotes(command.help), "\n");
        for (const OptionOutline& option : command.options) {
            if (!option.isNamed() && option.choices.empty())
                continue;
            script += concat("complete -c burnish -n '__fish_seen_subcommand_from ", command.name, "'");
            if (option.isNamed())
                script += concat(" -l ", option.name.substr(2), option.takesValue ? " -r" : "");
            if (!option.choices.empty())
                script += concat(option.isNamed() ? " -f" : "", " -a '", join(option.choices, " "), "'");
            script += concat(" -d ", inQuotes(option.help), "\n");
        }
    }
    return script;
}

std::string zshArgument(const OptionOutline& option) {
    const std::string values = option.choices.empty() ? "_files" : concat("(", join(option.choices, " "), ")");
    if (!option.isNamed())
        return option.choices.empty() ? "" : concat(" '1: :", values, "'");
    return concat(" '*", option.name, "['", inQuotes(option.help, "[]:"), "']", option.takesValue ? ": :" + values : "",
                  "'");
}

std::string forZsh(const Commands& commands) {
    std::string names;
    std::string cases;
    for (const CommandOutline& command : commands) {
        names += concat("    ", command.name, ":", inQuotes(command.help), "\n");
        cases += concat(command.name, ") _arguments");
        for (const OptionOutline& option : command.options)
            cases += zshArgument(option);
        cases += " '*: :_files' ;;\n";
    }
    return concat("#compdef burnish\nlocal -a subcommands=(\n", names, ")\n",
                  "if ((CURRENT == 2)); then\n    _describe command subcommands || _files\n    return\nfi\n",
                  "shift words\n((CURRENT--))\ncase $words[1] in\n", cases, "*) _files ;;\nesac\n");
}

} // namespace

int runCompletions(const DescribeArguments& arguments) {
    const std::map<std::string, std::string (*)(const Commands&)> writers{
        {"bash", forBash}, {"fish", forFish}, {"zsh", forZsh}};
    std::cout << writers.at(arguments.shell)(outlineOf(*arguments.program));
    return 0;
}

} // namespace burnish
