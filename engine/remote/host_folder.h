#pragma once

#include "runs/run_folder.h"

// What Burnish keeps on a machine that trains for others.
namespace burnish {

// A run, and the process that trains it.
struct JobFolder {
    fs::path root;

    RunFolder control() const { return {root}; } // Only its lock, which the job holds from its start to its end.
    RunFolder run(const std::string& name) const { return {root / "run" / name}; }
    fs::path request() const { return root / "request"; } // Its time is the job's place in the queue.
    fs::path events() const { return root / "events"; }
    fs::path reserve() const { return root / "reserve"; } // Deleted to make room for events on a full disk.
    fs::path log() const { return root / "log.txt"; }
    fs::path generated() const { return root / "generated"; }
    fs::path owner() const { return root / "owner"; } // Removed once the client has fetched everything.
};

struct HostFolder {
    static constexpr const char* defaultName = "burnish-remote";

    fs::path root;

    fs::path program() const { return root / "program"; }
    fs::path images() const { return root / "images"; } // Named by their hashes.
    fs::path filesOf(const std::string& client) const { return root / "files" / client; }
    fs::path jobs() const { return root / "runs"; }
    JobFolder job(const std::string& id) const { return {jobs() / id}; }
    fs::path slot(const std::string& device) const { return root / "slots" / device; } // Locked by the job on it.
};

} // namespace burnish
