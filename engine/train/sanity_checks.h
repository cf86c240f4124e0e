#pragma once

#include "train/example.h"
#include "train/loaded_model.h"

namespace burnish {

// Refuses a FLUX.2 klein that may be base or distilled, unless the recipe itself says how to sample it.
void requireKnownPreset(const RecipeDraft& draft, const Family& model);

// Measures whether the model predicts epsilon or v, and throws PredictionTypeMismatch if the plan has the other. A
// resumed run continues as it was started.
void checkPredictionType(const RunSource& source, const RunPlan& plan, const Family& model, Channel& channel);

// Before step 1, refuses a group that could not learn, even one that starts later: its learning rate is too small to
// change its weights, or a backward pass of `example` gives it no gradient. Warns of layers with no gradient. Leaves
// the model unchanged, and returns a line on what it found.
std::string requireGroupsCanLearn(const RunPlan& plan, const LoadedModel& model, Example example, Channel& channel);

} // namespace burnish
