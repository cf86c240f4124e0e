#pragma once

#include "interop/export.h"
#include "interop/export_metadata.h"
#include "models/groups.h"
#include "runs/export_target.h"

// Writes what training made without its base model: adapters, new words or trained tensors.
namespace burnish {

// A DoRA's magnitude is never: it scales the whole weight, so its rounding would be a large share of the change.
bool mayBeRounded(const std::string& tensor);

void writeTuning(const ExportTarget& place, ExportFormat format, const WeightDelta& delta, const Family& model,
                 const Provenance& provenance, const Notify& notify);

// Other tools keep a new word in a file of its own, which they know by its name.
void writeWordsBeside(const ExportTarget& place, const WeightDelta& delta, const Metadata& metadata,
                      const Notify& notify);

// As `comfy`.
void exportAdapters(const ExportTarget& place, WeightDelta delta, const Family& model, Provenance provenance,
                    const Notify& notify);

// About what such an export of these groups takes; 0 if they train more than adapters and embeddings.
uint64_t exportBytes(const std::vector<MatchedGroup>& groups, const Pipeline& base);

// Leaves a checkpoint of adapters in its run's exports/, as `comfy`. `notify` hears of a failure, and with
// the first what other tools must be told. Only for a DoRA along the outputs does it start LibTorch's threads.
void leaveExport(const RunFolder& run, const Checkpoint& checkpoint, const Family& model, const Notify& notify);

} // namespace burnish
