#pragma once

#include "data/dataset.h"
#include "sample/sampler.h"

// Which samples a recipe's `preview` settings ask for.
namespace burnish {

// The training images whose captions are used as prompts, evenly spread over the dataset.
std::vector<DatasetImage> sampledImages(const Dataset& dataset, const PreviewSettings& settings);
// That of the image's bucket, unless `preview.size` says otherwise.
Size sampleSize(const Recipe& recipe, const DatasetImage& image);
SampleSettings sampleSettingsOf(const Recipe& recipe, const std::string& prompt, size_t slot);

} // namespace burnish
