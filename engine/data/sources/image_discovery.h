#pragma once

#include "data/sources/caption_pairing.h"
#include "recipe/recipe.h"

namespace burnish {

// Lists the images of all sources, in order. An image that several share appears once, unless their settings differ.
ImageCandidates findCandidates(const std::vector<DataSource>& sources, Cache& cache, const Poll& poll,
                               const Dataset* format1Dataset);

// Whether it is a regularisation source whose folder is missing or empty.
bool awaitsRegularisationImages(const DataSource& source);

} // namespace burnish
