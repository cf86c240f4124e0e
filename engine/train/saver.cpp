#include "train/saver.h"

#include "core/machine.h"
#include "core/text.h"
#include "runs/pruning.h"
#include "train/errors.h"

namespace burnish {
namespace {

constexpr std::chrono::seconds longestWait(30);

// With room left for the steps that go on meanwhile, whose gradients are as large as the weights.
bool fitsInMemory(const SavedState& state) {
    constexpr uint64_t spareBytes = 512UL * 1024 * 1024;
    return freeMemoryBytes() > state.bytes() + state.bytes() / 2 + spareBytes;
}

} // namespace

void Saver::saveInBackground(Manifest manifest, const SavedState& live) {
    wait();
    if (!fitsInMemory(live)) {
        saveNow(std::move(manifest), live);
        return;
    }
    m_job = {std::move(manifest), live.copyToHost()};
    m_writing = std::async(std::launch::async, &Saver::write, this);
}

void Saver::saveNow(Manifest manifest, const SavedState& live) {
    m_channel->post(StageReached{"Saving a checkpoint"});
    wait();
    m_job = {std::move(manifest), live};
    complete([this] { write(); });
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
    Manifest manifest = m_job.manifest;
    manifest.runId = m_run->record().id;
    manifest.parent = m_run->record().parent;
    manifest.savedAt = secondsSince1970();
    const fs::path folder = m_run->folder().checkpoint(manifest.step);
    m_run->metrics().sync();
    manifest = writeCheckpoint(folder, std::move(manifest), m_job.state);
    m_job = {};
    m_verifier.trust(folder, manifest);
    try {
        prune(m_run->folder(), m_keep, m_verifier);
    } catch (...) {
        m_channel->post(NoticeGiven{"An old checkpoint could not be removed. " + currentError().problem()});
    }
    m_channel->post(CheckpointSaved{manifest.step, folder, manifest.totalBytes()});
}

void Saver::complete(const std::function<void()>& firstTry) {
    std::function<void()> attempt = firstTry;
    for (std::chrono::seconds patience(1);; patience = std::min(2 * patience, longestWait)) {
        try {
            attempt();
            m_run->lock().publish(Holder::Phase::Training);
            return;
        } catch (...) {
            const Error error = currentError();
            if (error.kind() == ErrorKind::Divergence)
                throw;
            m_run->lock().publish(Holder::Phase::Training, error.problem());
            const Answer answer = m_channel->ask(SaveFailed{m_job.manifest.step, error},
                                                 m_attended ? std::nullopt : std::optional(patience));
            if (!answer.goOn)
                throw SaveAbandoned(
                    failure(concat("Step ", m_job.manifest.step, " was not saved. ", error.problem()), error.remedy()));
            attempt = [this, place = answer.otherFolder] {
                if (!place.empty()) {
                    m_run->moveInto(place);
                    m_channel->post(RunMoved{m_run->folder().root});
                }
                write();
            };
        }
    }
}

} // namespace burnish
