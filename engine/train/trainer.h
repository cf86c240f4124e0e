#pragma once

#include "recipe/draft.h"
#include "train/channel.h"

namespace burnish {

struct TrainRequest {
    RecipeDraft draft;
    fs::path folder;
    std::string device; // Empty for the best at hand.
    int64_t stopAt = 0; // 0 for the run's end.
};

// Makes a run and trains it on the calling thread. Never throws: its last event is RunEnded or RunFailed, posted once
// the run's lock and memory are released.
void train(const TrainRequest& request, Channel& channel);

} // namespace burnish
