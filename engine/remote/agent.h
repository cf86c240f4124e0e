#pragma once

#include "core/files.h"

// The two processes on a machine that trains for another.
namespace burnish {

inline constexpr std::string_view agentMark = "burnish-agent"; // The line before its frames.

// Answers a client's calls on standard input and output, until the client goes.
void serveClient(const fs::path& hostFolder);

// Waits for a device and trains, with no client attached. It logs events, and takes commands through its lock.
void runJob(const fs::path& jobFolder);

} // namespace burnish
