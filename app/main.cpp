#include "app/command_definitions.h"
#include "app/commands.h"
#include "app/escaped_stream.h"
#include "app/terminal.h"
#include "core/installation.h"
#include "core/os_resources.h"
#include "core/text.h"
#include "train/exception_to_error.h"

#include <CLI/CLI.hpp>
#include <QCoreApplication>
#include <clocale>
#include <iostream>

namespace burnish {
namespace {

// A mistyped command would otherwise be taken for a path, and open the studio.
void requirePaths(const std::vector<std::string>& paths) {
    std::error_code ignored;
    for (const std::string& path : paths)
        if (!fs::exists(path, ignored))
            throw badInput(concat("`", path, "` is neither a command nor a path that exists."),
                           "See --help for the commands.");
}

// Unexpected arguments are usually settings or devices, written in another tool's syntax.
const char* hintFor(const CLI::App& command) {
    if (command.get_option_no_throw("--set") == nullptr)
        return "";
    const CLI::Option* devices = command.get_option_no_throw("--devices");
    const auto namesDevice = [](const std::string& word) {
        return word.starts_with("--device") || word.find("cuda") != std::string::npos;
    };
    if ((devices != nullptr && devices->count() > 1) || std::ranges::any_of(command.remaining(), namesDevice))
        return " Devices are given as in --devices cuda:0,cuda:1.";
    return " Settings are given as in --set steps=500.";
}

int run(int argc, char** argv) {
    if (argc == 2 && !environmentVariable(askpassVariable).empty())
        return runAskpass(argv[1], argv[0]);
    CLI::App app("Burnish fine-tunes diffusion models. With no command, it opens the studio.", "burnish");
    app.set_version_flag("--version", concat("Burnish ", version()));
    app.require_subcommand(0, 1);
    std::vector<std::string> paths;
    CLI::Option* pathsOption = app.add_option("PATH", paths, "Images, a model, a recipe or a run to open");
    const CommandHandlers commands = describeCommands(app, pathsOption);
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        if (error.get_exit_code() == 0) // --help or --version
            return app.exit(error);
        requirePaths(paths);
        const auto chosen = app.get_subcommands();
        throw badInput(concat(error.what(), "."),
                       concat("See `burnish ", chosen.empty() ? "" : chosen.front()->get_name() + " ", "--help`.",
                              chosen.empty() ? "" : hintFor(*chosen.front())));
    }
    if (const auto chosen = app.get_subcommands(); !chosen.empty()) {
        const QCoreApplication forDownloads(argc, argv);
        std::setlocale(LC_ALL, "C"); // Qt has adopted the user's locale, whose decimal comma would reach C parsers.
        return commands.at(chosen.front())();
    }
    requirePaths(paths);
    return runStudio(paths, argv[0]);
}

} // namespace
} // namespace burnish

int main(int argc, char** argv) {
    using namespace burnish;
    EscapedStream output(std::cout, stdout);
    const EscapedStream messages(std::cerr, stderr);
    try {
        const int exitCode = run(argc, argv);
        output.requireWritten("standard output");
        return exitCode;
    } catch (...) {
        const Error error = currentError();
        printError(error);
        return error.isBadInput() ? exitBadInput : exitFailure;
    }
}
