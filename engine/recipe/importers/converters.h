#pragma once

#include "recipe/importers/conversion.h"

// What converts each ConfigFormat. Each reads its file.
namespace burnish {

void convertAiToolkit(Conversion& conversion);
void convertCivitai(Conversion& conversion);
void convertKohya(Conversion& conversion); // The TOML of kohya's scripts, or of musubi-tuner.
void convertKohyaCommand(Conversion& conversion);
void convertKohyaGui(Conversion& conversion);
void convertOneTrainer(Conversion& conversion);

void convertDatasetConfig(Conversion& conversion); // kohya's or musubi-tuner's.
void convertOneTrainerConcepts(Conversion& conversion);
void convertSimpleTunerDatasets(Conversion& conversion);

} // namespace burnish
