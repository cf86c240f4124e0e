#include "train/checkpoint_writer.h"

#include "compute/cpu_caching_allocator.h"
#include "core/os_resources.h"
#include "core/text.h"
#include "interop/export_delta.h"
#include "runs/checkpoint_retention.h"
#include "train/exception_to_error.h"

namespace burnish {
namespace {

constexpr std::chrono::seconds maxBackoff(30);

// Returns nullopt unless the copy leaves room for the gradients of the steps that run during the save.
std::optional<SavedState> copyIfItFits(const SavedState& state, at::Tensor& buffer) {
    constexpr uint64_t spareBytes = 512UL * 1024 * 1024;
    if (buffer.defined() && buffer.nbytes() != state.bytes())
        buffer.reset();
    if (!buffer.defined() && spareHostBytes() < state.bytes() + state.bytes() / 2 + spareBytes)
        return std::nullopt;
    try {
        return state.copyToHost(buffer);
    } catch (const std::exception&) {
        return std::nullopt;
    }
}

} // namespace

void CheckpointWriter::saveInBackground(Job job) {
    wait();
    std::optional<SavedState> copy = m_run->isDeleted() ? std::nullopt : copyIfItFits(job.state, m_hostBuffer);
    if (!copy) {
        saveNow(std::move(job));
        return;
    }
    job.state = *std::move(copy);
    const int64_t step = job.manifest.step;
    m_job = std::move(job);
    m_writing = std::async(std::launch::async, &CheckpointWriter::write, this);
    m_lastStep = step;
}

void CheckpointWriter::saveNow(Job job) {
    m_channel->post(StageReached{"Saving a checkpoint"});
    wait();
    m_lastStep = job.manifest.step;
    m_job = std::move(job);
    retryUntilSaved([this] {
        relocate({});
        write();
    });
}

void CheckpointWriter::poll() {
    if (m_writing.valid() && m_writing.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
        wait();
}

void CheckpointWriter::wait() {
    if (m_writing.valid())
        retryUntilSaved([this] { m_writing.get(); });
}

void CheckpointWriter::write() {
    const fs::path folder = m_run->folder().checkpoint(m_job.manifest.step);
    m_run->metrics().sync();
    if (m_job.writtenTo != folder) {
        if (isFolder(folder)) // As when one is put back from the trash.
            m_channel->notify(notices::CheckpointMovedAside{moveAside(m_run->folder(), folder)});
        m_job.manifest.runId = m_run->record().id;
        m_job.manifest.parent = m_run->record().parent;
        m_job.manifest.savedAt = secondsSince1970();
        m_job.manifest = writeCheckpoint(folder, m_job.manifest, m_job.state);
        m_job.writtenTo = folder;
    }
    if (m_job.isPinned)
        writeNotes(folder, {.pinned = true});
    syncFolder(m_run->folder().checkpointsFolder());
    syncFolder(m_run->folder().root); // The first save also makes checkpoints/.
    const Manifest manifest = std::exchange(m_job, {}).manifest;
    m_sourceLock.reset();
    if (m_hostBuffer.defined() && spareHostBytes() < 2 * m_hostBuffer.nbytes())
        m_hostBuffer.reset();
    m_verifier.trust(folder, manifest);
    if (manifest.adaptersOnly)
        autoExport(m_run->folder(), {folder, manifest}, *m_model, m_channel->notifyCallback());
    try {
        prune(m_run->folder(), manifest, m_settings, m_verifier);
    } catch (...) {
        m_channel->notify(notices::TaskFailed{notices::Task::Prune, currentError()});
    }
    m_channel->post(CheckpointSaved{manifest.step, m_run->place().checkpoint(manifest.step), manifest.totalBytes(),
                                    manifest.changed});
}

// Moves the run into `otherFolder`. Without one it stays, unless its own folder has been deleted.
void CheckpointWriter::relocate(const fs::path& otherFolder) {
    if (otherFolder.empty() && !m_run->isDeleted())
        return;
    const fs::path left = m_run->place().root;
    if (m_run->isDeleted())
        m_channel->notify(notices::RunFolderDeleted{left, m_job.manifest.step});
    m_run->moveInto(otherFolder.empty() ? left.parent_path() : otherFolder);
    m_job.writtenTo.clear();
    m_channel->post(RunMoved{m_run->place().root});
}

void CheckpointWriter::retryUntilSaved(const std::function<void()>& firstTry) {
    std::function<void()> attempt = firstTry;
    for (std::chrono::seconds backoff(1);; backoff = std::min(2 * backoff, maxBackoff)) {
        Answer answer;
        try {
            attempt();
            m_run->lock().publishSaveError("");
            return;
        } catch (const Error& error) { // Other exceptions, such as a dead GPU's, are not worth a retry.
            if (error.kind() == ErrorKind::Divergence)
                throw;
            m_run->lock().publishSaveError(error.problem());
            if (!m_run->isDeleted() || backoff > std::chrono::seconds(1)) // Retry a deletion once, unasked.
                answer = m_channel->ask(SaveFailed{m_job.manifest.step, error},
                                        m_interactive ? std::nullopt : std::optional(backoff));
            if (!answer.proceed)
                throw SaveAbandoned(
                    failure(concat("Step ", m_job.manifest.step, " was not saved. ", error.problem()), error.remedy()));
        }
        attempt = [this, otherFolder = answer.otherFolder] {
            relocate(otherFolder);
            write();
        };
    }
}

} // namespace burnish
