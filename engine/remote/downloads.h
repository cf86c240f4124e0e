#pragma once

#include "remote/host_folder.h"
#include "remote/mirror_link.h"
#include "remote/ssh.h"
#include "runs/manifest.h"

namespace burnish {

// Fetches the files of a job into its mirror. Each call blocks, on any thread.
struct Downloads {
    const Ssh* ssh = nullptr;
    JobFolder job;
    RunFolder there;
    RunFolder mirror;

    // What a start writes anew: data.json, the metrics so far, the targets and the base's skeleton.
    void fetchStart(const CancelCheck& poll) const;
    // Unless that folder has been filled meanwhile.
    void fetchGenerated(size_t source, const fs::path& folder, const CancelCheck& poll) const;
    // With their targets, and TensorBoard's files.
    void fetchSamples(const CancelCheck& poll) const;
    // With its exports. It is verified and synced before it takes its name.
    Manifest fetchCheckpoint(int64_t step, const MirrorLink& link, const CancelCheck& poll) const;

    // What a cut connection has left, for the next attempt.
    fs::path staging() const { return mirror.root / ".incoming"; }
};

} // namespace burnish
