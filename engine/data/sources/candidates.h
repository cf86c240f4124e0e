#pragma once

#include "data/sources/pairing.h"
#include "recipe/recipe.h"

namespace burnish {

// The images of all sources in turn. One that several reach is there once, unless their settings differ.
Candidates findCandidates(const std::vector<DataSource>& sources, Cache& cache, const Poll& poll,
                          const Dataset* format1);

// Whether it is meant for regularisation images, and is a folder that is missing or empty.
bool awaitsRegularisationImages(const DataSource& source);

} // namespace burnish
