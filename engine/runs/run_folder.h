#pragma once

#include "data/dataset.h"

#include <map>
#include <optional>

namespace burnish {

// Where everything in a run lives.
struct RunFolder {
    fs::path root;

    fs::path recipe() const { return root / "run.yaml"; }
    fs::path data() const { return root / "data.json"; }
    fs::path metrics() const { return root / "metrics.jsonl"; }
    fs::path lock() const { return root / ".lock"; }
    fs::path checkpoint(int64_t step) const;
    fs::path sample(int64_t step, size_t slot) const;
    fs::path target(size_t slot) const;

    bool exists() const { return isFile(recipe()); }
    // By step.
    std::map<int64_t, fs::path> checkpoints() const;
    std::map<int64_t, fs::path> sampleFolders() const;
    // The length that the run was started with.
    int64_t plannedSteps() const;
};

// Holds the lock of a run that is being made. Unless the run makes a step, the folder is left as it was found.
class NewRun {
public:
    // Refuses a folder that holds anything, and tries lock, sync and rename there.
    explicit NewRun(const fs::path& root);
    ~NewRun();
    NewRun(const NewRun&) = delete;
    NewRun& operator=(const NewRun&) = delete;

    const RunFolder& folder() const { return m_folder; }
    void begin(const Recipe& recipe, const Dataset& dataset, int64_t totalSteps);

private:
    RunFolder m_folder;
    bool m_madeFolder;
    std::optional<File> m_lock;
};

} // namespace burnish
