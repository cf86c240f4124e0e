#pragma once

#include "runs/run_folder.h"

#include <variant>

// One process locks a run. Through the lock file, others read its status and send it commands.
namespace burnish {

enum class Request : std::uint8_t { Train, Pause, Stop };

// A reply to the trainer's question.
struct Answer {
    bool proceed = true;
    fs::path otherFolder; // After a failed save: a folder to continue in.
};

// Something for the trainer to do between two steps, even while it is paused.
struct TrainerCommand {
    enum class Kind : std::uint8_t { Save, Sample, AddPrompt };

    Kind kind = Kind::Save;
    std::string prompt;
};

using Command = std::variant<Request, Answer, TrainerCommand>;

inline bool isStop(const Command& command) {
    const auto* request = std::get_if<Request>(&command);
    return request != nullptr && *request == Request::Stop;
}

struct Holder {
    enum class Phase : std::uint8_t { Preparing, Training, Paused };

    std::string id;
    Phase phase = Phase::Preparing;
    int64_t failedSaves = 0;
    std::string saveError; // Why it cannot save; empty if it can.
};

class RunLock {
public:
    // Throws if another process has the lock.
    explicit RunLock(const RunFolder& run);
    ~RunLock();
    RunLock(const RunLock&) = delete;
    RunLock& operator=(const RunLock&) = delete;

    void publishPhase(Holder::Phase phase);
    void publishSaveError(const std::string& saveError);
    // Returns each command once. Commands for an earlier holder are ignored.
    std::optional<Command> takeCommand();

private:
    void publish();
    std::optional<TrainerCommand> popQueuedCommand();

    File m_file;
    Holder m_holder;
    std::string m_previousContent; // The file's content before it was locked.
    std::string m_lastCommand;
    uint64_t m_queueOffset;
};

std::optional<Holder> holderOf(const RunFolder& run);
// Whether the run's last trainer died without unlocking.
bool wasInterrupted(const RunFolder& run);
void sendCommand(const RunFolder& run, const Holder& holder, const Command& command);

} // namespace burnish
