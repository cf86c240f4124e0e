#pragma once

#include "app/commands.h"

// The command line as plain values, from which the man page and the completions are written.
namespace burnish {

struct OptionOutline {
    std::string name; // "--out", or "RUN" for a positional argument.
    std::string help;
    std::vector<std::string> choices;
    bool takesValue = false;
    bool isRequired = false;

    bool isNamed() const { return name.starts_with('-'); }
};

struct CommandOutline {
    std::string name;
    std::string help;
    std::vector<OptionOutline> options;
};

// Without the hidden commands.
std::vector<CommandOutline> outlineOf(const CLI::App& program);

} // namespace burnish
