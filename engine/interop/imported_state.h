#pragma once

#include "formats/tensor_file.h"
#include "models/family.h"
#include "runs/base_model.h"
#include "runs/locked_run.h"
#include "runs/saved_state.h"

namespace burnish {

// What a file from elsewhere adds to a base model, in a checkpoint's terms.
struct ImportedState {
    StoredState state;
    std::map<std::string, Group> adapters; // By layer, a group that would continue it.
    std::map<std::string, double> rates;   // By layer, where the optimiser's state is carried over.
    int64_t step = 0;                      // 0 unless the file is resumable.
    std::optional<LossScaler> scaler;
};

// The model must be loaded. `notify` is told of all that is left out. `trustsOrder` takes unnamed moments
// without proof that they are in the order of the weights.
ImportedState importState(const TensorFile& file, const Family& model, bool trustsOrder, const Notify& notify,
                          const StageProgress& onProgress);

// Creates a new run whose only checkpoint is the imported state.
void adopt(LockedRun& locked, const ImportedState& imported, const Recipe& recipe, const Family& model,
           const Notify& notify);

} // namespace burnish
