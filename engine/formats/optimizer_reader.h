#pragma once

#include "formats/state_dict.h"
#include "formats/tensor_file.h"

namespace burnish {

// The optimiser's, LR scheduler's and GradScaler's state dicts, at any depth of `saved`.
std::optional<SavedOptimizer> findOptimizer(const SavedValue& saved, const StateDict& weights);
std::optional<SavedLrScheduler> findLrScheduler(const SavedValue& saved);
std::optional<SavedGradScaler> findGradScaler(const SavedValue& saved);

} // namespace burnish
