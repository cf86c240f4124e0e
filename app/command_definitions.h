#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <map>

namespace burnish {

// What runs each command, once its options have been parsed.
using CommandHandlers = std::map<const CLI::App*, std::function<int()>>;

// Adds every command with its options. None can be given together with `paths`.
CommandHandlers describeCommands(CLI::App& app, CLI::Option* paths);

} // namespace burnish
