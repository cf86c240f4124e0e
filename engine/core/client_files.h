#pragma once

#include "core/files.h"

// A run that another machine has sent keeps that client's paths. The copies of its files lie under one folder, which
// this variable names, so that workers inherit it. Without the variable, both functions return their argument.
namespace burnish {

inline constexpr const char* clientFilesVariable = "BURNISH_CLIENT_FILES";

// Where to read a file that a recipe names.
fs::path toHostPath(const fs::path& path);
// What to record for a file that was found. Empty for one of the host's own, which is looked for again.
fs::path toClientPath(const fs::path& path);

} // namespace burnish
