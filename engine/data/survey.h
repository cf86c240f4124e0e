#pragma once

#include "data/buckets.h"
#include "data/dataset.h"

#include <map>

// What is worth knowing about a dataset before training on it.
namespace burnish {

// It would be enlarged to fill its bucket.
bool isTooSmall(Size image, const Buckets& buckets);
// Of its area, from 0 to 1.
double shareCroppedAway(Size image, const Buckets& buckets);
bool isHeavilyCropped(Size image, const Buckets& buckets);

// Images in each bucket that has any, from the tallest to the widest. Those left out are not counted.
std::vector<std::pair<Size, int64_t>> countByBucket(const Dataset& dataset, const Buckets& buckets);

// The images that resemble another, with each group's together.
std::vector<std::vector<size_t>> nearDuplicates(const Dataset& dataset);

// How many of the texts hold each tag, commonest first.
std::vector<std::pair<std::string, int64_t>> countTags(const std::vector<std::string>& texts);

// "An epoch is 22 images with repeats, in 3 steps of up to 8. The run takes 800 steps: 266.7 epochs."
std::string describePlan(const Recipe& recipe, int64_t itemsPerEpoch, int64_t images);
// The first few problems and notes, and how many more there are.
std::vector<std::string> describeBriefly(const Findings& findings);
// "Skipped: 5 hidden or system items."; empty if nothing was.
std::string describeSkipped(const Findings& findings);

} // namespace burnish
