#pragma once

#include "remote/machine.h"
#include "runs/run_folder.h"

namespace burnish {

// remote.json, which makes a run's folder the mirror of a run on another machine.
struct MirrorLink {
    Machine machine;
    std::string id;      // Of its job there.
    std::string runName; // Its folder's name there.
    bool isNew = true;   // The job began the run, and did not resume it.
    int64_t startStep = 0;
    bool hasStarted = false;              // The mirror has the files of this job's start.
    bool isSynced = false;                // The job has ended, and nothing is left to fetch.
    bool isStopping = false;              // The user has stopped it while its machine could not be reached.
    bool fetchesAll = false;              // A full fine-tune's checkpoints come home as they appear.
    std::string recipeHash;               // Of run.yaml as it last came, so that the user's edits stay.
    std::map<int64_t, bool> fetched;      // Each checkpoint comes once. True if it was pinned there.
    std::map<size_t, fs::path> generated; // By source, the folders that await regularisation images.
    std::set<fs::path> inputs;            // The paths that its recipe named when it was sent.
};

// Empty for a run of this machine, and for a mirror that another machine has made.
std::optional<MirrorLink> readLink(const RunFolder& mirror);
void writeLink(const RunFolder& mirror, const MirrorLink& link);

// Empty unless it is a mirror whose run may still be training, or has files to fetch.
std::optional<MirrorLink> pendingLink(const RunFolder& mirror);

// For a run that is given up before it has begun, of which the mirror holds only its link.
void removeIfUnstarted(const RunFolder& mirror);

struct RemoteRun {
    fs::path folder;
    std::string machine; // Its name.
    bool hasStarted = false;
};

// Those of `others` that are remote, and then those directly inside `parent`. They need not be runs yet.
std::vector<RemoteRun> listRemoteRuns(const fs::path& parent, std::vector<fs::path> others);

} // namespace burnish
