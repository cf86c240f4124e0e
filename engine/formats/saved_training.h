#pragma once

#include "formats/state_dict.h"
#include "formats/tensor_file.h"

namespace burnish {

// Each looks at any depth of `saved`.
std::optional<SavedOptimizer> findOptimizer(const SavedValue& saved, const StateDict& weights);
std::optional<SavedSchedule> findSchedule(const SavedValue& saved);
std::optional<SavedScaler> findScaler(const SavedValue& saved);

} // namespace burnish
