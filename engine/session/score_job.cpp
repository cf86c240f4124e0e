#include "session/score_job.h"

#include "compute/cuda_loader.h"
#include "core/text.h"
#include "data/image_file.h"
#include "data/scan.h"
#include "hub/dinov2_download.h"
#include "sample/dataset_embeddings.h"

namespace burnish {

std::vector<Scores> scoreImages(const std::vector<fs::path>& images, const std::vector<DataSource>& data,
                                const Notify& notify, const StageProgress& onProgress) {
    for (const fs::path& path : images)
        if (!isFile(path))
            throw badInput(concat("There is no image at ", path, "."), "Name one or more image files.");
    Dataset dataset = scanDataset(data, {.onProgress = std::bind_front(onProgress, "Checking images")});
    for (const Problem& problem : dataset.findings.problems)
        if (!problem.isCaptionError)
            notify(notices::ReportLine{problem.message});
    dataset.dropLeftOut();
    std::erase_if(dataset.images, [](const DatasetImage& image) { return image.imageSettings.isRegularisation; });

    loadGpuSupport();
    const ImageEmbedder embedder(fetchDinov2(downloadStage("DINOv2", onProgress)));
    Tensors embeddings;
    for (const fs::path& path : images) {
        onProgress("Scoring", std::ssize(embeddings), std::ssize(images));
        const auto whole = [&](Size size) { return Crop{.kept = size, .scaled = embedder.decodingSize(size)}; };
        embeddings.push_back(embedder(readCropped({.path = path}, whole).image));
    }
    const DatasetEmbeddings references(embedder, dataset.images, std::bind_front(onProgress, "Embedding the dataset"));
    std::vector<Scores> scores(images.size());
    for (size_t index = 0; index < scores.size(); ++index)
        references.score(embeddings[index], scores[index]);
    return scores;
}

} // namespace burnish
