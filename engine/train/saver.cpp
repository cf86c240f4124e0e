#include "train/saver.h"

#include "adapters/tensor_names.h"
#include "compute/arena.h"
#include "core/machine.h"
#include "core/text.h"
#include "interop/export_delta.h"
#include "runs/pruning.h"
#include "train/errors.h"

namespace burnish {
namespace {

constexpr std::chrono::seconds longestWait(30);

// Nothing unless it leaves room for the steps that go on meanwhile, whose gradients are as large as the weights.
std::optional<SavedState> copyIfItFits(const SavedState& state, at::Tensor& block) {
    constexpr uint64_t spareBytes = 512UL * 1024 * 1024;
    if (block.defined() && block.nbytes() != state.bytes())
        block.reset();
    if (!block.defined() && spareHostBytes() < state.bytes() + state.bytes() / 2 + spareBytes)
        return std::nullopt;
    try {
        return state.copyToHost(block);
    } catch (const std::exception&) {
        return std::nullopt;
    }
}

} // namespace

void Saver::saveInBackground(Job job) {
    wait();
    std::optional<SavedState> copy = m_run->isDeleted() ? std::nullopt : copyIfItFits(job.state, m_block);
    if (!copy) {
        saveNow(std::move(job));
        return;
    }
    job.state = *std::move(copy);
    const int64_t step = job.manifest.step;
    m_job = std::move(job);
    m_writing = std::async(std::launch::async, &Saver::write, this);
    m_lastStep = step;
}

void Saver::saveNow(Job job) {
    m_channel->post(StageReached{"Saving a checkpoint"});
    wait();
    m_lastStep = job.manifest.step;
    m_job = std::move(job);
    complete([this] {
        goOnIn({});
        write();
    });
}

void Saver::pinSaved(int64_t step) {
    wait();
    const fs::path checkpoint = m_run->folder().checkpoint(step);
    std::string outcome = concat("Step ", step, " was saved already, and is now pinned.");
    try {
        if (isFolder(checkpoint))
            writeNotes(checkpoint, {true, readNotes(checkpoint).text});
        else
            outcome = "No step has been made yet, so there is nothing to save.";
    } catch (const Error& error) {
        outcome = concat("Step ", step, " is saved, but not pinned. ", error.withRemedy());
    }
    m_channel->post(NoticeGiven{outcome});
}

bool Saver::savesSampledStep(const SavedState& state) {
    if (!savesWithSamples(m_settings) || hasOnlyAddedTensors(state.weights))
        return savesWithSamples(m_settings);
    wait();
    const uint64_t room = freeDiskBytes(m_run->folder().root) / state.bytes();
    const bool pruningFreesOne = !m_settings.keep && !m_run->folder().checkpoints().empty();
    return room >= (pruningFreesOne ? 1U : 2U);
}

void Saver::check() {
    if (m_writing.valid() && m_writing.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
        wait();
}

void Saver::wait() {
    if (m_writing.valid())
        complete([this] { m_writing.get(); });
}

void Saver::write() {
    const fs::path folder = m_run->folder().checkpoint(m_job.manifest.step);
    m_run->metrics().sync();
    if (m_job.placedAt != folder) {
        if (isFolder(folder)) // As when one is put back from the trash.
            m_channel->post(NoticeGiven{
                concat("Another checkpoint of this step has been moved to ", m_run->moveAside(folder), ".")});
        m_job.manifest.runId = m_run->record().id;
        m_job.manifest.parent = m_run->record().parent;
        m_job.manifest.savedAt = secondsSince1970();
        m_job.manifest = writeCheckpoint(folder, m_job.manifest, m_job.state);
        m_job.placedAt = folder;
    }
    if (m_job.isPinned)
        writeNotes(folder, {.pinned = true});
    syncFolder(m_run->folder().checkpointsFolder());
    syncFolder(m_run->folder().root); // The first save also makes checkpoints/.
    const Manifest manifest = std::exchange(m_job, {}).manifest;
    m_origin.reset();
    if (m_block.defined() && spareHostBytes() < 2 * m_block.nbytes())
        m_block.reset();
    m_verifier.trust(folder, manifest);
    if (manifest.adaptersOnly)
        leaveExport(m_run->folder(), {folder, manifest}, *m_model,
                    [this](const std::string& message) { m_channel->post(NoticeGiven{message}); });
    try {
        prune(m_run->folder(), manifest, m_settings, m_verifier);
    } catch (...) {
        m_channel->post(NoticeGiven{"An old checkpoint could not be removed. " + currentError().problem()});
    }
    m_channel->post(CheckpointSaved{manifest.step, m_run->place().checkpoint(manifest.step), manifest.totalBytes(),
                                    manifest.changed});
}

// Without another folder the run stays, unless its own has been deleted.
void Saver::goOnIn(const fs::path& otherFolder) {
    if (otherFolder.empty() && !m_run->isDeleted())
        return;
    const fs::path left = m_run->place().root;
    if (m_run->isDeleted())
        m_channel->post(NoticeGiven{concat("The run's folder ", left, " has been deleted, with its checkpoints. Step ",
                                           m_job.manifest.step, " is saved in a new folder.")});
    m_run->moveInto(otherFolder.empty() ? left.parent_path() : otherFolder);
    m_job.placedAt.clear();
    m_channel->post(RunMoved{m_run->place().root});
}

void Saver::complete(const std::function<void()>& firstTry) {
    std::function<void()> attempt = firstTry;
    for (std::chrono::seconds patience(1);; patience = std::min(2 * patience, longestWait)) {
        Answer answer;
        try {
            attempt();
            m_run->lock().publishTrouble("");
            return;
        } catch (const Error& error) { // Others, such as a dead GPU's, do not pass with time.
            if (error.kind() == ErrorKind::Divergence)
                throw;
            m_run->lock().publishTrouble(error.problem());
            if (!m_run->isDeleted() || patience > std::chrono::seconds(1)) // At first, a deletion needs no advice.
                answer = m_channel->ask(SaveFailed{m_job.manifest.step, error},
                                        m_attended ? std::nullopt : std::optional(patience));
            if (!answer.goOn)
                throw SaveAbandoned(
                    failure(concat("Step ", m_job.manifest.step, " was not saved. ", error.problem()), error.remedy()));
        }
        attempt = [this, otherFolder = answer.otherFolder] {
            goOnIn(otherFolder);
            write();
        };
    }
}

} // namespace burnish
