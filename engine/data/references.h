#pragma once

#include "data/buckets.h"
#include "data/crop.h"
#include "data/dataset.h"

#include <span>

// How the reference images of an edit are cropped and sized.
namespace burnish {

// Nearly the aspect ratio of `shape`, with at most `area` pixels and sides that are multiples of `step`.
Size sizeWithin(Size shape, int64_t area, int64_t step);

// A reference with its target's aspect ratio gets the target's crop, so that they stay aligned. Any other keeps its
// own, with no more pixels than the target gets. Both flip with the target.
Crop referenceCropOf(Size reference, Size target, const Crop& targetCrop, int64_t step);
Crop referenceCropOf(const DatasetImage& reference, const DatasetImage& target, const Crop& targetCrop,
                     const Buckets& buckets);

// "a_0.png, a_1.png (own shape, 384×640)"
std::string describeReferences(const DatasetImage& image, const Buckets& buckets);

// A file that the user names as a reference, with its size and hash.
DatasetImage openReference(const fs::path& file);
// For an image that is generated outside a run: at most a megapixel, centre-cropped to multiples of `step`.
Image readReference(const fs::path& file, int64_t step, Transparency transparency = Transparency::OnWhite);

// In a row, each scaled to `height`. There is at least one.
Image sideBySide(std::span<const Image> images, int64_t height);

// The longest caption, and the references with the most pixels. The recipe has no `auto` left.
LargestExample largestExampleOf(const Dataset& dataset, const Recipe& recipe);
// The sizes that stand for those references, in a forecast or a trial at the size `target`.
std::vector<Size> largestReferences(const Recipe& recipe, Size target, int64_t step);
// Likewise for a sample, whose prompt may name more.
std::vector<Size> largestSampleReferences(const Recipe& recipe, int64_t step);

// Stand-ins for references of these sizes.
std::vector<Image> blankImages(const std::vector<Size>& sizes);

} // namespace burnish
