#pragma once

#include "runs/base_model.h"

namespace burnish {

struct ImportRequest {
    fs::path source;   // A torch.save file, a LoRA, or a whole fine-tuned model.
    fs::path averages; // A second file, with its EMA weights. It may be empty.
    RecipeDraft draft; // The base model, and any other settings for the new run.
    fs::path out;
    bool trustsOrder = false; // The optimiser's parameters are taken to be in the state dict's order.
};

// Makes a run whose one checkpoint holds what differs from the base. Returns sentences on what it carried over.
std::string importRun(const ImportRequest& request, const Notify& notify, const StageProgress& onProgress);

} // namespace burnish
