#pragma once

#include "formats/safetensors.h"
#include "models/family.h"
#include "models/weight_delta.h"

namespace burnish {

struct Manifest;

struct Provenance {
    std::string title;
    Recipe recipe;
    int64_t step = 0;
    std::optional<double> epochs; // Only if Burnish trained it, so that the recipe tells how.
    std::vector<Notice> hints;    // What other tools must be told.

    static Provenance of(std::string title, const Manifest& manifest);
};

// In the keys that kohya writes and that other tools show. It names no path. `adapters` is null for a whole model.
Metadata describeExport(const Provenance& provenance, const Family& model, const WeightDelta* adapters);

} // namespace burnish
