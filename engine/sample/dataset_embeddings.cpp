#include "sample/dataset_embeddings.h"

#include "core/parallel.h"
#include "core/text.h"
#include "data/augmentation.h"
#include "data/disk_cache.h"
#include "data/image_file.h"

#include <cstring>

namespace burnish {
namespace {

at::Tensor embeddingFrom(const std::string& bytes) {
    at::Tensor embedding = at::empty({std::ssize(bytes) / 4}, at::kFloat);
    std::memcpy(embedding.data_ptr(), bytes.data(), embedding.nbytes());
    return embedding;
}

void cacheIfPossible(Cache& cache, const std::string& key, const at::Tensor& embedding) {
    try {
        cache.write(key, {static_cast<const char*>(embedding.const_data_ptr()), embedding.nbytes()});
    } catch (const Error&) {
        return; // It is computed again next time.
    }
}

} // namespace

DatasetEmbeddings::DatasetEmbeddings(const ImageEmbedder& embedder, std::vector<DatasetImage> images,
                                     const Progress& onProgress)
    : m_images(std::move(images)) {
    Cache cache;
    const auto keyOf = [&](size_t index) {
        return Cache::keyOf(
            concat("dinov2 ", embedder.fingerprint(), " ", decoderVersions(), m_images[index].info.hash));
    };
    Tensors rows(m_images.size());
    std::vector<size_t> missing;
    for (size_t index = 0; index < rows.size(); ++index) {
        if (const std::optional<std::string> bytes = cache.read(keyOf(index)))
            rows[index] = embeddingFrom(*bytes);
        else
            missing.push_back(index);
    }
    mapInOrder(
        missing.size(),
        [&](size_t place) {
            const DatasetImage& image = m_images[missing[place]];
            return prepareImage(image, {.kept = image.info.size, .scaled = embedder.decodingSize(image.info.size)});
        },
        [&](size_t place, const Image& image) {
            onProgress(static_cast<int64_t>(place), std::ssize(missing));
            rows[missing[place]] = embedder(image);
            cacheIfPossible(cache, keyOf(missing[place]), rows[missing[place]]);
        });
    m_embeddings = at::stack(rows);
}

const DatasetImage& DatasetEmbeddings::score(const at::Tensor& embedding, Scores& scores) const {
    const at::Tensor cosines = at::mv(m_embeddings, embedding).clamp(-1, 1);
    const DatasetImage& nearest = m_images.at(cosines.argmax().item<int64_t>());
    scores.likeness = cosines.mean().item<double>();
    scores.nearness = cosines.max().item<double>();
    scores.nearestName = nearest.file.name;
    scores.nearestHash = nearest.info.hash;
    return nearest;
}

// Copies of one image are no neighbours of each other.
double DatasetEmbeddings::copyLimit() const {
    const at::Tensor cosines = at::mm(m_embeddings, m_embeddings.t());
    const auto typical = cosines.masked_fill(cosines > 1 - 1e-4, -2).amax(1).median().item<double>();
    return typical < -1 ? 1 : (1 + typical) / 2;
}

} // namespace burnish
