#pragma once

#include "runs/run_folder.h"

#include <variant>

// One process holds a run. Through the lock's file, others see what it is doing and give it commands.
namespace burnish {

enum class Request : std::uint8_t { Train, Pause, Stop };

// To a question of the trainer's.
struct Answer {
    bool goOn = true;
    fs::path otherFolder; // For a save: where to go on, if not where the run is.
};

// Something for the trainer to do between two steps, even while it is paused.
struct TrainerCommand {
    enum class Kind : std::uint8_t { Save, Sample, AddPrompt };

    Kind kind = Kind::Save;
    std::string prompt;
};

using Command = std::variant<Request, Answer, TrainerCommand>;

struct Holder {
    enum class Phase : std::uint8_t { Preparing, Training, Paused };

    std::string id;
    Phase phase = Phase::Preparing;
    int64_t failedSaves = 0;
    std::string trouble; // Why it cannot save; empty if it can.
};

class RunLock {
public:
    // Refuses a run that another holds.
    explicit RunLock(const RunFolder& run);
    ~RunLock();
    RunLock(const RunLock&) = delete;
    RunLock& operator=(const RunLock&) = delete;

    void publishPhase(Holder::Phase phase);
    void publishTrouble(const std::string& trouble);
    // A command is taken once. One that was meant for an earlier holder does nothing.
    std::optional<Command> takeCommand();

private:
    void publish();
    std::optional<TrainerCommand> takeErrand();

    File m_file;
    Holder m_holder;
    std::string m_found; // What the file held before.
    std::string m_lastCommand;
    uint64_t m_errandOffset;
};

std::optional<Holder> holderOf(const RunFolder& run);
// Whether the run's last trainer died without letting go.
bool wasInterrupted(const RunFolder& run);
void sendCommand(const RunFolder& run, const Holder& holder, const Command& command);

} // namespace burnish
