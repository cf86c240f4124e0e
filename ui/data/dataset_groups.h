#pragma once

#include "recipe/recipe.h"

namespace burnish {

// Consecutive items of `data` that the Data page shows as one dataset.
struct DatasetGroup {
    enum class Kind : std::uint8_t { Single, LooseFiles, Overflow };

    size_t first = 0;
    size_t count = 1;
    Kind kind = Kind::Single;

    bool contains(size_t source) const { return source >= first && source < first + count; }
    bool operator==(const DatasetGroup&) const = default;
};

// Loose files from one folder, with the same settings, make one group. Past a few dozen groups, the last takes all the
// rest. Only names are looked at.
std::vector<DatasetGroup> groupDatasets(const std::vector<DataSource>& sources);

} // namespace burnish
