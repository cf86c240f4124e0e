#pragma once

#include "core/files.h"

namespace burnish {

struct QueuedRun {
    // Started means training now, or stopped or crashed and due to resume in its turn.
    enum class State : std::uint8_t { Waiting, Started, Finished, Failed };

    std::string name;
    std::string recipe; // As YAML.
    State state = State::Waiting;
    fs::path folder;     // Empty until it starts.
    std::string outcome; // A sentence, once it has ended.
};

// queue.json. One process holds it at a time, so that no run is trained twice.
class QueueFile {
public:
    // Throws if another process holds the lock.
    explicit QueueFile(fs::path path);

    // Empty if there is no file.
    std::vector<QueuedRun> read() const;
    void write(const std::vector<QueuedRun>& runs) const;

private:
    fs::path m_path;
    File m_lock;
};

} // namespace burnish
