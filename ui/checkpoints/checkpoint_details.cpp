#include "ui/checkpoints/checkpoint_details.h"

#include "runs/samples.h"
#include "ui/qt_conversions.h"

#include <deque>
#include <ranges>

namespace burnish {
namespace {

QList<QImage> readThumbnails(const RunFolder& run, int64_t step) {
    constexpr int64_t side = 2L * CheckpointDetails::thumbnailSide; // For high-DPI screens.
    QList<QImage> images;
    std::deque<size_t> order; // The user's own prompts have the last slots, and the dataset's captions the first.
    for (size_t slot = 0; isFile(run.sample(step, slot)); ++slot)
        order.insert(isFile(run.target(slot)) ? order.end() : order.begin(), slot);
    for (const size_t slot : order | std::views::take(CheckpointDetails::thumbnailCount))
        for (const SavedSample& sample : readSamples(run, step, slot, slot + 1))
            images << toQt(cropToFit(sample.file.image, {side, side}));
    return images;
}

std::string findDamage(const fs::path& checkpoint, Verifier& verifier, const BackgroundJob::Progress& progress) {
    try {
        verifier.verify(checkpoint, readManifest(checkpoint), [&] { progress(0, 0); });
        return "";
    } catch (const Error& error) {
        return isFolder(checkpoint) ? error.problem() : ""; // It may have been pruned meanwhile.
    }
}

} // namespace

QList<QImage> CheckpointDetails::thumbnails(const RunFolder& run, const CheckpointSummary& checkpoint) {
    if (checkpoint.sampleStep >= 0 && m_loadRequested.insert(checkpoint.folder).second) {
        m_toLoad.push_back({checkpoint.folder, run, checkpoint.sampleStep});
        loadNext();
    }
    return m_thumbnails[checkpoint.folder];
}

std::string CheckpointDetails::damage(const CheckpointSummary& checkpoint) {
    if (!checkpoint.isWhole())
        return checkpoint.problem;
    if (m_verifyRequested.insert(checkpoint.folder).second) {
        m_toVerify.push_back(checkpoint.folder);
        verifyNext();
    }
    return m_damage[checkpoint.folder];
}

void CheckpointDetails::invalidate() {
    m_loadRequested.clear();
    m_verifyRequested.clear();
    m_toLoad.clear();
    m_toVerify.clear();
}

void CheckpointDetails::loadNext() {
    if (m_loading.isRunning() || m_toLoad.empty())
        return;
    const Request request = m_toLoad.back();
    m_toLoad.pop_back();
    m_loading.start([request](const auto&) { return readThumbnails(request.run, request.step); },
                    [this, request](const QList<QImage>& images) {
                        m_thumbnails[request.checkpoint] = images;
                        emit loaded(request.checkpoint);
                        loadNext();
                    });
}

void CheckpointDetails::verifyNext() {
    if (m_verifying.isRunning() || m_toVerify.empty())
        return;
    const fs::path checkpoint = m_toVerify.back();
    m_toVerify.pop_back();
    m_verifying.start([checkpoint, verifier = m_verifier](
                          const auto& progress) { return findDamage(checkpoint, *verifier, progress); },
                      [this, checkpoint](const std::string& damage) {
                          if (std::exchange(m_damage[checkpoint], damage) != damage)
                              emit loaded(checkpoint);
                          verifyNext();
                      });
}

} // namespace burnish
