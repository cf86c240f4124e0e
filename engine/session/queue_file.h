#pragma once

#include "core/files.h"

namespace burnish {

struct QueuedRun {
    // One that has Begun was left unfinished, by a stop or a crash, and is resumed when its turn comes.
    enum class State : std::uint8_t { Waiting, Begun, Finished, Failed };

    std::string name;
    std::string recipe; // As YAML.
    State state = State::Waiting;
    fs::path folder;     // Empty until it begins.
    std::string outcome; // A sentence, once it has ended.
};

// queue.json. One process holds it at a time, so that no run is trained twice.
class QueueFile {
public:
    // Refuses a queue that another holds.
    explicit QueueFile(fs::path path);

    // None if there is no file.
    std::vector<QueuedRun> read() const;
    void write(const std::vector<QueuedRun>& runs) const;

private:
    fs::path m_path;
    File m_lock;
};

} // namespace burnish
