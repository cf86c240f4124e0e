#include "interop/cover_image.h"

#include "runs/samples.h"
#include "sample/training_samples.h"

namespace burnish {
namespace {

// Of the user's own prompt, or else of a scene, or else of a caption. Never one that copies a training image.
Image sampleFor(const std::optional<Checkpoint>& checkpoint) {
    if (const auto run = checkpoint ? RunFolder::containing(checkpoint->folder) : std::nullopt) {
        const auto rounds = run->sampleFolders();
        const auto later = rounds.upper_bound(checkpoint->manifest.step);
        const int64_t step = later == rounds.begin() ? 0 : std::prev(later)->first;
        const std::vector<TrainingSample> planned =
            trainingSamplesOf(checkpoint->manifest.draft().resolveStored(), run->readData());
        std::vector<SavedSample> samples = readSamples(*run, step, 0, planned.size());
        std::erase_if(samples, [](const SavedSample& sample) { return sample.scores.isCopy(); });
        const auto rank = [&](const SavedSample& sample) {
            return std::pair(!planned[sample.slot].isOwn, planned[sample.slot].target.has_value());
        };
        if (step > 0 && !samples.empty())
            return std::ranges::min_element(samples, {}, rank)->file.image;
    }
    throw badInput("These weights have no sample to make a cover of, or only copies of training images.",
                   "Export without a cover, or from an image in the playground.");
}

} // namespace

CoverImage::CoverImage(const ExportRequest& request, const std::optional<Checkpoint>& checkpoint)
    : m_target{resolvePath(request.out), false, request.overwrite} {
    if (!request.withCover)
        return;
    m_target.path.replace_filename(isFolderFormat(request.format) ? m_target.path.filename() : m_target.path.stem());
    m_target.path += ".preview.png";
    m_target.requireUsable({});
    m_image = request.cover ? *request.cover : sampleFor(checkpoint);
}

void CoverImage::write() const {
    if (m_image)
        m_target.fill([&](const fs::path& path) { writePng(path, *m_image, {}); });
}

} // namespace burnish
