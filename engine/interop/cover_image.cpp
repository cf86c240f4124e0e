#include "interop/cover_image.h"

#include "runs/samples.h"

namespace burnish {
namespace {

// Of the user's first prompt, or else of a scene. That of a dataset's caption comes last, as it may be a near copy.
Image sampleFor(const std::optional<Checkpoint>& checkpoint) {
    if (const auto run = checkpoint ? RunFolder::containing(checkpoint->folder) : std::nullopt) {
        const auto rounds = run->sampleFolders();
        const auto later = rounds.upper_bound(checkpoint->manifest.step);
        const int64_t step = later == rounds.begin() ? 0 : std::prev(later)->first;
        if (const std::vector<SavedSample> samples = readSamples(*run, step); step > 0 && !samples.empty()) {
            const size_t own = checkpoint->manifest.draft().resolveStored().preview.prompts.size();
            return samples[samples.size() - std::clamp<size_t>(own, 1, samples.size())].file.image;
        }
    }
    throw badInput("There is no sample of these weights to make a cover image of.",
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
