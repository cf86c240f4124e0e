#pragma once

#include "core/error.h"
#include "runs/run_folder.h"

#include <nlohmann/json_fwd.hpp>

// Detecting what a newer Burnish wrote. It is never read or changed, and does not count as damaged.
namespace burnish {

// Of run folders and checkpoints. Every earlier one must still open: see tests/fixtures/format-1.
inline constexpr int runFormat = 2;

struct NewerFormat : Error {
    explicit NewerFormat(const fs::path& runOrCheckpoint);
};

// Whether run.json or a manifest has a higher `format`, or unknown settings from a later release.
bool statesNewerFormat(const nlohmann::json& json);

// Checks run.json and the newest readable manifest.
bool isFromNewerBurnish(const RunFolder& run);
void requireKnownFormat(const RunFolder& run);
void requireKnownFormat(const fs::path& checkpoint);

} // namespace burnish
