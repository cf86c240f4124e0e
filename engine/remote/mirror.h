#pragma once

#include "remote/connection.h"
#include "remote/downloads.h"
#include "remote/mirror_link.h"
#include "runs/run_lock.h"
#include "session/run_tail.h"

#include <future>
#include <thread>

namespace burnish {

// Keeps a mirror up with its job, and forwards commands to that. It holds the mirror's lock, so other processes can
// follow the run as if it trained here.
class Mirror {
public:
    enum class Mode : std::uint8_t {
        Watch,        // Posts all that a trainer would. The others post no steps, samples or questions.
        Background,   // Throws Unreachable, where the others reconnect.
        BeforeResume, // Stops the job, and does without a last checkpoint that is damaged.
    };

    // It connects by itself if `connection` is null.
    Mirror(RunFolder run, std::unique_ptr<Connection> connection, Prompts prompts, Mode mode, Channel& channel);

    // Returns RunEnded or RunFailed once everything is home. Throws StopRequested when the client leaves.
    Event follow();

    const std::optional<notices::EverythingHome>& homeNotice() const { return m_homeNotice; }
    std::unique_ptr<Connection> takeConnection() { return std::move(m_connection); }

private:
    // A download beside the polls, so that neither steps nor samples wait for a checkpoint.
    struct BackgroundDownload {
        std::future<void> result;
        std::jthread thread;
        int failures = 0;

        void start(std::function<void(const CancelCheck&)> work);
        // Whether a download has just succeeded. Throws after several failures in a row.
        bool collect();
        bool isBusy() const { return result.valid(); }
    };

    void connect();
    void disconnect();
    void awaitReconnection(const Error& cause);
    void takeCommands();
    bool poll();
    void relay(const std::vector<JobEvent>& events);
    void start();
    void openTail(const std::string& summary);
    void storeRecipe(const std::string& recipe);
    void syncSamples();
    void syncCheckpoints(bool isAlive);
    std::optional<int64_t> nextCheckpoint(bool isAlive) const;
    void listCheckpoint();
    std::string activity() const;
    std::string withMirrorPaths(const std::string& text) const;
    Event finish();
    Event ending() const;
    Downloads downloads() const;

    RunFolder m_run;
    Prompts m_prompts;
    Mode m_mode;
    Channel* m_channel;
    std::unique_ptr<RunLock> m_lock;
    MirrorLink m_link;
    std::unique_ptr<Connection> m_connection;
    std::optional<RunTail> m_tail;
    std::optional<Stopwatch> m_sinceLost;
    bool m_userHasStopped = false;

    std::vector<Command> m_commands; // Not yet delivered.
    JobStatus m_status;              // The latest that describes the run.
    uint64_t m_eventBytes = 0;
    std::optional<JobStarted> m_started;
    std::optional<Event> m_end;
    std::optional<notices::EverythingHome> m_homeNotice;
    bool m_isPaused = false;

    bool m_wantsSamples = true;
    std::string m_samplesRecipe; // It is stored once the references of its prompts are here.
    int64_t m_savedStep = 0;
    int64_t m_announcedStep = 0;
    int64_t m_fetchedStep = 0;
    Manifest m_fetched;
    std::map<int64_t, Error> m_damaged; // By step.
    Verifier m_verifier;
    BackgroundDownload m_samples; // These use the connection, and so go before it.
    BackgroundDownload m_checkpoints;
};

} // namespace burnish
