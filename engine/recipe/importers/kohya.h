#pragma once

#include "recipe/importers/converters.h"

// The settings of kohya's scripts and of musubi-tuner, into which those of the GUI, Civitai and ai-toolkit translate.
namespace burnish {

void importKohyaSettings(Conversion& conversion);

inline bool isMusubi(const ForeignSettings& foreign) {
    return !foreign.keysLike("dit").empty();
}

// Steps of importKohyaSettings. The length depends on the data, and the groups on the length and the model.
void importKohyaData(Conversion& conversion);
// The keys that give the datasets' resolutions. Never empty, though one may not be set.
std::vector<std::string> kohyaResolutionKeys(const ForeignSettings& foreign);
void importKohyaModel(Conversion& conversion);
void importKohyaBuckets(Conversion& conversion);
void importKohyaLength(Conversion& conversion);
void importKohyaGroups(Conversion& conversion);
void importKohyaOptimizer(Conversion& conversion);
void importKohyaLoss(Conversion& conversion);
void importKohyaTimesteps(Conversion& conversion);
void importKohyaSaves(Conversion& conversion);

// The `[[datasets]]` under `dataset_config.`, if they are musubi-tuner's.
void importMusubiDatasets(Conversion& conversion, const DataSource& like);
// For when one step here does the work of `divisor` steps there.
void divideCountsOfSteps(ForeignSettings& foreign, int64_t divisor, const std::string& reason);

} // namespace burnish
