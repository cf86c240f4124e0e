#pragma once

#include "data/buckets.h"
#include "data/dataset.h"

#include <map>

// Dataset statistics and summaries, shown before training.
namespace burnish {

// Whether it would be upscaled to fill its largest bucket.
bool isTooSmall(Size image, const Buckets& buckets);
// The fraction of its area that bucketing crops away.
double croppedFraction(Size image, const Buckets& buckets);
bool isHeavilyCropped(Size image, const Buckets& buckets);

// Images in each bucket that has any: by resolution, and then from the tallest to the widest. Those left out are not
// counted.
std::vector<std::pair<Size, int64_t>> countByBucket(const Dataset& dataset, const Buckets& buckets);

// Groups of image indexes.
std::vector<std::vector<size_t>> nearDuplicates(const Dataset& dataset);

// Tag frequencies, counted once per text, the commonest first.
std::vector<std::pair<std::string, int64_t>> countTags(const std::vector<std::string>& texts);

// "512, 768 and 1024 px"
std::string describeResolutions(const Recipe& recipe);
// "An epoch is 22 images with repeats, in 3 steps of up to 8. The run takes 800 steps: 266.7 epochs."
std::string describePlan(const Recipe& recipe, int64_t itemsPerEpoch, int64_t images);
// The first few problems and notes, and how many more there are.
std::vector<std::string> describeBriefly(const Findings& findings);
// "Skipped: 5 hidden or system items."; empty if nothing was.
std::string describeSkipped(const Findings& findings);

} // namespace burnish
