#pragma once

#include "core/error.h"
#include "runs/run_folder.h"

#include <nlohmann/json_fwd.hpp>

// Telling what a newer Burnish wrote, which is neither read nor changed, and is no damage.
namespace burnish {

// Of run folders and checkpoints. Every earlier one must still open: see tests/fixtures/format-1.
inline constexpr int runFormat = 2;

struct NewerFormat : Error {
    explicit NewerFormat(const fs::path& runOrCheckpoint);
};

// Of run.json or a manifest: it states a higher `format`, or a later release has put settings in it that are unknown
// here.
bool statesNewerFormat(const nlohmann::json& json);

// By run.json and the newest manifest that can be read.
bool isFromNewerBurnish(const RunFolder& run);
void requireKnownFormat(const RunFolder& run);
void requireKnownFormat(const fs::path& checkpoint);

} // namespace burnish
