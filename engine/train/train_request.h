#pragma once

#include "compute/distributed_launch.h"
#include "data/dataset.h"
#include "recipe/recipe_draft.h"

namespace burnish {

// The images of a run that another machine has scanned and sent.
struct SentDataset {
    Dataset dataset;
    fs::path generatedFolder; // Missing regularisation images go into a folder in it, named by their source's index.
};

struct TrainRequest {
    RecipeDraft draft; // With `from`: only what is to differ from the stored recipe.
    // With `from` it may be empty: the run then resumes in its own folder, or a fork is made beside it.
    fs::path folder;
    bool isNamedByFolder = false; // A new run takes its folder's name, which is numbered if the folder exists.
    std::string devices;          // With commas between them. Empty for the best available.
    int64_t stopAt = 0;           // 0 for the run's end.
    fs::path from;                // A run or a checkpoint to resume from.
    bool weightsOnly = false;     // Takes only its weights and its recipe, into a new run that starts at step 0.
    bool interactive = false;     // A user is there to answer questions.
    std::optional<Launch> launch;
    std::shared_ptr<const SentDataset> sentDataset;
};

} // namespace burnish
