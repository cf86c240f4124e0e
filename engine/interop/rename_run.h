#pragma once

#include "runs/run_folder.h"

namespace burnish {

// Also gives the new name to the exports that were written with its checkpoints, inside and out.
void renameRun(const RunFolder& run, const std::string& name);

} // namespace burnish
