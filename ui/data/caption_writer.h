#pragma once

#include "session/caption_session.h"
#include "train/events.h"
#include "ui/run_setup.h"

namespace burnish {

// Runs a captioning job in the background, and shows its captions in the dataset as they come.
class CaptionWriter : public QObject {
    Q_OBJECT

public:
    struct Outcome {
        int64_t written = 0;
        int64_t writtenEarlier = 0; // Before it was stopped, if it has gone on.
        bool wasStopped = false;
        std::vector<Notice> warnings;
        std::optional<Error> error;
    };

    explicit CaptionWriter(RunSetup& setup);

    // `session` may have its model loaded already. The job unloads it.
    void start(const CaptionRequest& request, std::vector<CaptionTarget> targets,
               std::shared_ptr<CaptionSession> session);
    void stop();

    bool isRunning() const { return m_inbox != nullptr; }
    std::vector<size_t> lastImages() const; // Those of the last job that are still in the dataset.
    const std::optional<CaptionRequest>& lastRequest() const { return m_lastRequest; }

signals:
    void started();
    void progressed(const StageReached& stage, std::optional<double> secondsLeft);
    void ended(const Outcome& outcome);

private:
    struct Inbox;

    void drainInbox();

    RunSetup& m_setup;
    std::optional<CaptionRequest> m_lastRequest;
    std::set<std::string> m_lastFiles; // Caption files.
    std::set<fs::path> m_datasets;     // Likewise of the last job, which stops if one is removed.
    std::shared_ptr<Inbox> m_inbox;
    QTimer m_inboxTimer;
    BackgroundJob m_job;
};

} // namespace burnish
