#pragma once

#include "recipe/importers/conversion.h"

// The configs of OneTrainer.
namespace burnish {

void convertOneTrainer(Conversion& conversion);

// Steps of convertOneTrainer. The groups depend on the run's length.
void importOneTrainerData(Conversion& conversion);
void importOneTrainerGroups(Conversion& conversion, bool isXl);

// What those steps share.
namespace one_trainer {

// The items of a list that are switched on. It is in the config, or else in a file of its own.
std::vector<std::string> enabledItems(Conversion& conversion, const std::string& list, const std::string& fileKey);
// OneTrainer counts batches, of which a step may take several.
int64_t accumulationOf(ForeignSettings& theirs);
int64_t stepsOf(ForeignSettings& theirs, const std::string& key);

} // namespace one_trainer

} // namespace burnish
