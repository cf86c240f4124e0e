#pragma once

#include "core/image_scores.h"
#include "data/dataset.h"
#include "sample/image_embedder.h"

namespace burnish {

// The embeddings of a dataset's images, which samples are scored against.
class DatasetEmbeddings {
public:
    using Progress = std::function<void(int64_t done, int64_t total)>; // It may throw to cancel.

    // `images` is not empty. Their embeddings are kept in the disk cache.
    DatasetEmbeddings(const ImageEmbedder& embedder, std::vector<DatasetImage> images, const Progress& onProgress);

    // Sets the likeness, the nearness and which image is nearest, and returns that image.
    const DatasetImage& score(const at::Tensor& embedding, Scores& scores) const;
    // Halfway from the median cosine between an image and its nearest neighbour to 1, which is the same image. So 1
    // for a dataset of one image.
    double copyLimit() const;

private:
    std::vector<DatasetImage> m_images;
    at::Tensor m_embeddings; // [images, width]
};

} // namespace burnish
