#pragma once

#include "core/image_scores.h"
#include "runs/base_model.h"

namespace burnish {

// The likeness and nearness of each image to all of the dataset's, other than its regularisation images.
std::vector<Scores> scoreImages(const std::vector<fs::path>& images, const std::vector<DataSource>& data,
                                const Notify& notify, const StageProgress& onProgress);

} // namespace burnish
