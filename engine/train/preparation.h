#pragma once

#include "data/dataset.h"
#include "models/family.h"
#include "models/groups.h"
#include "recipe/draft.h"
#include "train/channel.h"
#include "train/rate_schedule.h"

namespace burnish {

// Everything that step 1 needs, loaded and checked.
struct PreparedRun {
    Recipe recipe; // With every `auto` settled.
    RateSchedule schedule;
    std::unique_ptr<Family> model;
    std::vector<TrainedGroup> groups;
    Dataset dataset;
    std::vector<at::Tensor> latents; // One for each picture, on the host.
};

// The draft over the model's preset, checked and settled as far as it can be without the data or the weights.
Recipe settleRecipe(const RecipeDraft& draft, const Family& model);

// The cheap checks come first, so that a mistake is found in a moment and not after the pictures are encoded.
PreparedRun prepareRun(const RecipeDraft& draft, at::Device device, Channel& channel);

} // namespace burnish
