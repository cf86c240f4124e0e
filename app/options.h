#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <map>

namespace burnish {

// What performs each command, once its options have been parsed.
using Performers = std::map<const CLI::App*, std::function<int()>>;

// Adds every command with its options. None can be given together with `paths`.
Performers describeCommands(CLI::App& app, CLI::Option* paths);

} // namespace burnish
