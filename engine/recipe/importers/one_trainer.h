#pragma once

#include "recipe/importers/converters.h"

// The configs of OneTrainer.
namespace burnish {

// Steps of convertOneTrainer. The groups depend on the run's length.
void importOneTrainerConcepts(Conversion& conversion);
void importOneTrainerResolution(Conversion& conversion);
void importOneTrainerGroups(Conversion& conversion);

// What those steps share.
namespace one_trainer {

// The enabled items of a list, which is in the config or else in the file at `fileKey`.
std::vector<std::string> enabledItems(Conversion& conversion, const std::string& list, const std::string& fileKey);
// OneTrainer counts micro-batches, so its step counts are divided by the gradient accumulation.
int64_t accumulationOf(ForeignSettings& foreign);
int64_t stepsOf(ForeignSettings& foreign, const std::string& key);

} // namespace one_trainer

} // namespace burnish
