#pragma once

#include "recipe/importers/flat_settings.h"

#include <vector>

// Options and arguments, as people type them for Python's trainers.
namespace burnish {

// Split at white space, outside double quotes.
std::vector<std::string> splitArguments(const std::string& text);

// `--name value` and `--name=value`. Several values are one on each line, and none is "true". Words before the first
// option are under "".
FlatSettings parseOptions(const std::vector<std::string>& words);

// `name=value`, parted by spaces, commas or semicolons, in any quotes, or as Python's list or dict. Text before the
// first name is under "".
FlatSettings parseArguments(const std::string& text);

// The options of the script's first training command, and under `script` and `next_script` the Python files of the
// first two. Of a script without one, the variables that it exports.
FlatSettings readScript(const std::string& text);

} // namespace burnish
