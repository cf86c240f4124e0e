#pragma once

#include "formats/lazy_tensor.h"

namespace burnish {

// The weights of one component of a model.
struct WeightFiles {
    // From its folder in a diffusers model: one file or several shards, of any variant.
    explicit WeightFiles(const fs::path& folder);
    WeightFiles(fs::path source, LazyTensors stored) : path(std::move(source)), tensors(std::move(stored)) {}

    fs::path path; // The file, or the index of the shards.
    LazyTensors tensors;
};

} // namespace burnish
