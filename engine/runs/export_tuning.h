#pragma once

#include "models/groups.h"
#include "runs/export.h"
#include "runs/export_metadata.h"
#include "runs/export_place.h"

// Writes what training made without its base model: adapters, new words or trained tensors.
namespace burnish {

// A DoRA's magnitude is never: it scales the whole weight, so its rounding would be a large share of the change.
bool mayBeRounded(const std::string& tensor);

void writeTuning(const ExportPlace& place, ExportFormat format, const Tuning& tuning, const Family& model,
                 const Provenance& provenance, const Notify& notify);

// Other tools keep a new word in a file of its own, which they know by its name.
void writeWordsBeside(const ExportPlace& place, const Tuning& tuning, const Metadata& metadata, const Notify& notify);

// As `comfy`.
void exportAdapters(const ExportPlace& place, Tuning tuning, const Family& model, Provenance provenance,
                    const Notify& notify);

// About what such an export of these groups takes; 0 if they train more than adapters and embeddings.
uint64_t exportBytes(const std::vector<MatchedGroup>& groups, const Pipeline& base);

// Leaves a checkpoint of adapters in its run's exports/, as `comfy`. `notify` hears of a failure, and with
// the first what other tools must be told. Only for a DoRA along the outputs does it start LibTorch's threads.
void leaveExport(const RunFolder& run, const Checkpoint& checkpoint, const Family& model, const Notify& notify);

} // namespace burnish
