#pragma once

#include "runs/export.h"
#include "runs/export_metadata.h"
#include "runs/export_place.h"

// Writes what training made without its base model: adapters, new words or trained tensors.
namespace burnish {

void writeTuning(const ExportPlace& place, ExportFormat format, const Tuning& tuning, const Family& model,
                 const Provenance& provenance, const Notify& notify);

// Other tools keep a new word in a file of its own, which they know by its name.
void writeWordsBeside(const ExportPlace& place, const Tuning& tuning, const Metadata& metadata, const Notify& notify);

// As `comfy`.
void exportAdapters(const ExportPlace& place, Tuning tuning, const Family& model, const Provenance& provenance,
                    const Notify& notify);

// Leaves a checkpoint of adapters in its run's exports/, as `comfy`. It starts none of LibTorch's threads.
void leaveExport(const RunFolder& run, const Checkpoint& checkpoint, const Family& model, const Notify& onFailure);

} // namespace burnish
