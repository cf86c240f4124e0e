#include "ui/data/caption_writer.h"

#include "core/stopwatch.h"
#include "train/channel.h"
#include "train/exception_to_error.h"

namespace burnish {

// Shared with the job's thread.
struct CaptionWriter::Inbox {
    std::mutex mutex;
    StageReached stage;
    CaptionRewrite written; // Since it was last drained.
    Outcome outcome;
    std::optional<Stopwatch> sinceFirstCaption;
    double secondsPerCaption = 0;
    std::atomic<bool> stopRequested = false;

    CaptionObserver observer(const BackgroundJob::Progress& progress) {
        return {.notify =
                    [this](const Notice& notice) {
                        const std::scoped_lock lock(mutex);
                        if (std::holds_alternative<notices::ImageNotCaptioned>(notice.value()))
                            outcome.warnings.push_back(notice);
                        if (const auto* resumed = std::get_if<notices::CaptionJobResumed>(&notice.value()))
                            outcome.writtenEarlier = resumed->done;
                    },
                .onProgress =
                    [this, progress](const std::string& activity, int64_t done, int64_t total) {
                        progress(done, total);
                        if (stopRequested)
                            throw StopRequested();
                        const std::scoped_lock lock(mutex);
                        stage = {activity, done, total};
                    },
                .onWritten =
                    [this](const CaptionTarget&, const CaptionRewrite& rewrite) {
                        const std::scoped_lock lock(mutex);
                        written.append(rewrite);
                        written.entry = rewrite.entry;
                        written.isGenerated = true;
                        if (sinceFirstCaption)
                            secondsPerCaption = sinceFirstCaption->seconds() / static_cast<double>(outcome.written);
                        else
                            sinceFirstCaption.emplace();
                        ++outcome.written;
                    }};
    }
};

CaptionWriter::CaptionWriter(RunSetup& setup) : m_setup(setup) {
    m_inboxTimer.setInterval(200);
    connect(&m_inboxTimer, &QTimer::timeout, this, &CaptionWriter::drainInbox);
    connect(&setup, &RunSetup::changed, this, [this] {
        const auto isGone = [this](const fs::path& dataset) {
            return std::ranges::count(m_setup.choices().recipe().data, dataset, &DataSource::path) == 0;
        };
        if (std::ranges::any_of(m_datasets, isGone))
            stop();
    });
}

// The job is stopped by a flag, and not cancelled, because its last captions must still be shown.
void CaptionWriter::start(const CaptionRequest& request, std::vector<CaptionTarget> targets,
                          std::shared_ptr<CaptionSession> session) {
    m_lastRequest = request;
    m_lastFiles.clear();
    m_datasets.clear();
    for (const CaptionTarget& target : targets) {
        m_lastFiles.insert(target.captionFile);
        m_datasets.insert(m_setup.choices().recipe().data.at(target.source).path);
    }
    m_inbox = std::make_shared<Inbox>();
    const auto work = [request, targets = std::move(targets), session = std::move(session), inbox = m_inbox,
                       datasets = m_setup.choices().recipe().data,
                       journal = m_setup.editor().journal()](const BackgroundJob::Progress& progress) {
        std::optional<Error> error;
        bool wasStopped = false;
        try {
            session->write(request, targets, datasets, journal, inbox->observer(progress));
        } catch (const StopRequested&) {
            wasStopped = true;
        } catch (...) {
            error = currentError();
        }
        session->unload();
        return std::pair(wasStopped, error);
    };
    m_job.start(work, [this](const std::pair<bool, std::optional<Error>>& ending) {
        std::tie(m_inbox->outcome.wasStopped, m_inbox->outcome.error) = ending;
        drainInbox();
    });
    m_inboxTimer.start();
    m_setup.editor().setCaptioning(true);
    emit started();
}

void CaptionWriter::stop() {
    if (m_inbox)
        m_inbox->stopRequested = true;
}

std::vector<size_t> CaptionWriter::lastImages() const {
    std::vector<size_t> images;
    for (size_t index = 0; index < m_setup.data().images().size(); ++index)
        if (m_lastFiles.contains(m_setup.data().images()[index].captionFile))
            images.push_back(index);
    return images;
}

// A scan may have read a file before its caption was written, so the captions wait for its end, and for the history.
void CaptionWriter::drainInbox() {
    const bool mustWait = m_setup.data().isScanning() || m_setup.editor().isLoadingHistory();
    std::unique_lock lock(m_inbox->mutex);
    const CaptionRewrite written = mustWait ? CaptionRewrite() : std::exchange(m_inbox->written, {});
    const StageReached stage = m_inbox->stage;
    const double secondsLeft = m_inbox->secondsPerCaption * static_cast<double>(stage.total - stage.done);
    lock.unlock();
    if (!written.edits.empty())
        m_setup.editor().addWritten(written);
    if (m_job.isRunning() || mustWait) {
        emit progressed(stage, secondsLeft > 0 ? std::optional(secondsLeft) : std::nullopt);
        return;
    }
    m_inboxTimer.stop();
    const Outcome outcome = std::exchange(m_inbox, nullptr)->outcome;
    m_setup.editor().setCaptioning(false);
    emit ended(outcome);
}

} // namespace burnish
