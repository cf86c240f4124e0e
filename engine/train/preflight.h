#pragma once

#include "train/example.h"
#include "train/preparation.h"

namespace burnish {

// Refuses a klein that may be base or distilled, unless the recipe itself says how to sample it.
void requireKnownPreset(const RecipeDraft& draft, const Family& model);

// Refuses to begin on the wrong target, with OtherPrediction. A run that has begun goes on as it was started.
void requireRightTarget(const Outset& outset, const PreparedRun& run, Channel& channel);

// Whether the measurement decides, because neither the model's files nor the recipe say what it predicts. The outset
// then holds the result, and the run must be prepared again.
bool adoptMeasured(Outset& outset, Prediction shown, Channel& channel);

// Before any step, refuses a group that could not learn, however late it joins: one whose rate is too small to change
// its weights, or that a trial pass of `example` does not reach. Warns of layers that the pass misses. Leaves the model
// as it was, and returns a line on what it found.
std::string requireGroupsCanLearn(const PreparedRun& run, Example example, Channel& channel);

} // namespace burnish
