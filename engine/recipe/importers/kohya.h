#pragma once

#include "recipe/importers/conversion.h"

// The configs of kohya's scripts, and of their GUI.
namespace burnish {

// Rewrites the GUI's settings as those that it would hand to the scripts.
void translateKohyaGui(ForeignSettings& foreign);
void convertKohya(Conversion& conversion);

// Steps of convertKohya. The length depends on the data, and the groups on the length.
void importKohyaData(Conversion& conversion);
// The keys that give the datasets' resolutions. Never empty, though one may not be set.
std::vector<std::string> kohyaResolutionKeys(const ForeignSettings& foreign);
void importKohyaBuckets(Conversion& conversion);
void importKohyaLength(Conversion& conversion);
void importKohyaGroups(Conversion& conversion, bool isXl);

} // namespace burnish
