#pragma once

#include "remote/machine.h"
#include "train/run_training.h"

// Training and following runs wherever they are. Each function is the work of a Session, and never throws.
namespace burnish {

struct RemoteOptions {
    std::optional<Machine> machine; // Without one, a mirror goes back to its own, unless the request names devices.
    Prompts prompts = Prompts::InTerminal;
    bool installs = false;   // Puts Burnish and the CUDA libraries there first, if they are missing.
    bool sendsToken = false; // Besides what the machine allows.
    bool fetchesAll = false; // A full fine-tune's checkpoints come home as they appear.
    bool isQueued = false;   // The run waits there for a free GPU, and RunDetached is the last event.
};

// Like train(). A run on another machine goes on there when the client leaves.
void trainAnywhere(const TrainRequest& request, const RemoteOptions& options, Channel& channel);

// Like follow(). It keeps a mirror up with its run, unless another process does.
void followAnywhere(const RunFolder& run, Prompts prompts, Channel& channel);

// Keeps a mirror up with nobody watching. It ends with RunDetached if the run is still remote, because the machine
// cannot be reached or another process holds the mirror.
void collectInBackground(const RunFolder& mirror, Channel& channel);

// Stops those of these runs that still wait in a machine's queue. It blocks, and may throw.
void withdrawWaiting(const std::vector<fs::path>& mirrors, const CancelCheck& poll);

} // namespace burnish
