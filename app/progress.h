#pragma once

#include "runs/base_model.h"

namespace burnish {

// Shows the work's notices and progress, then the text that it returns. A signal cancels it cleanly, so that it
// leaves nothing half written. Returns the exit code.
int runWithProgress(const std::function<std::string(const Notify&, const StageProgress&)>& work);

// Downloads, with progress, what is not on this machine yet.
void fetchWithProgress(const ModelSettings& model);

} // namespace burnish
