#include "app/command_outline.h"
#include "core/installation.h"
#include "core/text.h"

#include <iostream>

namespace burnish {
namespace {

constexpr const char* opening = R"(.SH NAME
burnish \- fine-tune diffusion models
.SH SYNOPSIS
.B burnish
.RI [ PATH ...]
.br
.B burnish
.I COMMAND
.RI [ OPTION ...]
.SH DESCRIPTION
Burnish fine-tunes diffusion models on folders of images.
With no command it opens the studio, and in that the images, model, recipe or run at each
.IR PATH .
The commands need no display.
Progress and messages go to standard error.
.SH COMMANDS
)";

constexpr const char* closing = R"(.SH EXIT STATUS
0 when done, 2 for bad input, 1 for any other failure, and 129, 130 or 143 after a signal, once the checkpoint is safe.
.SH FILES
.TP
.I $XDG_DATA_HOME/burnish
The studio's runs and its queue (default: ~/.local/share/burnish).
.TP
.I $XDG_CONFIG_HOME/burnish
Its preferences (default: ~/.config/burnish).
.TP
.I $XDG_CACHE_HOME/burnish
Encoded images and the CUDA libraries (default: ~/.cache/burnish).
.SH EXAMPLES
.EX
burnish example kanji images
burnish train \-\-data images \-\-out kanji
burnish sample \-\-checkpoint kanji \-\-prompt night \-\-out night.png
.EE
.SH SEE ALSO
The manual, in
.I share/doc/burnish/docs
of the installation, which Help > Manual shows in the studio.
)";

// Escapes for roff, which prints - as a hyphen, and treats a leading dot or quote as a command.
std::string escaped(std::string_view text) {
    std::string result = "\\&";
    for (const char letter : text)
        result += letter == '-' ? "\\-" : std::string(1, letter);
    return result;
}

std::string usageOf(const OptionOutline& option) {
    if (option.isNamed() && option.takesValue)
        return concat(option.name, " ", option.choices.empty() ? "VALUE" : join(option.choices, "|"));
    return option.choices.empty() ? option.name : join(option.choices, "|");
}

} // namespace

int runManPage(const DescribeArguments& arguments) {
    std::cout << concat(R"(.TH BURNISH 1 "" "Burnish )", version(), "\" \"User Commands\"\n.nh\n.ad l\n") << opening;
    for (const CommandOutline& command : outlineOf(*arguments.program)) {
        std::cout << concat(".SS ", escaped("burnish " + command.name), "\n", escaped(command.help), ".\n");
        for (const OptionOutline& option : command.options)
            if (option.name != "--help")
                std::cout << concat(".TP\n.B ", escaped(usageOf(option)), "\n", escaped(option.help), ".",
                                    option.isRequired ? " Required.\n" : "\n");
    }
    std::cout << closing;
    return 0;
}

} // namespace burnish
