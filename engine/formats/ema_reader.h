#pragma once

#include "formats/state_dict.h"

namespace burnish {

// One set of EMA weights in a file: a dict of its own, or one prefix of the state dict.
struct EmaWeights {
    std::string key;
    StateDict dict;
};

// Removes from `dict` the tensors under a prefix such as `model_ema.`.
std::vector<EmaWeights> extractEma(StateDict& dict);
std::vector<EmaWeights> findEma(const SavedValue& saved);

// Names the EMA tensors after the live weights, or keeps their own names if there are none. Adds a note for any that
// are skipped.
LazyTensors matchEmaToWeights(const std::vector<EmaWeights>& all, const StateDict& live,
                              std::vector<std::string>& notes);

} // namespace burnish
