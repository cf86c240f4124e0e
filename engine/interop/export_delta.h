#pragma once

#include "interop/export.h"
#include "interop/export_metadata.h"
#include "models/layer_groups.h"
#include "runs/export_target.h"

// Writes what training made without its base model: adapters, embeddings or trained tensors.
namespace burnish {

// False for a DoRA's magnitude: it scales the whole weight, so its rounding would be a large share of the change.
bool mayBeRounded(const std::string& tensor);

// Adds the format's usage hints. For `comfy`, it also rewrites the adapters that ComfyUI or A1111 would misapply: a
// DoRA along the outputs becomes the nearest LoRA, for which the model must be loaded.
void prepareDelta(ExportFormat format, WeightDelta& delta, const Family& model, std::vector<Notice>& hints,
                  const StageProgress& onProgress);

void writeDelta(const ExportTarget& target, ExportFormat format, const WeightDelta& delta, const Family& model,
                const Provenance& provenance, const Notify& notify);

// Other tools keep an embedding in a file of its own, which they know by its name.
void writeEmbeddingsBeside(const ExportTarget& target, const WeightDelta& delta, const Metadata& metadata,
                           const Notify& notify);

// Exports in the `comfy` format.
void exportAdapters(const ExportTarget& target, WeightDelta delta, const Family& model, Provenance provenance,
                    const Notify& notify);

// The estimated size of such an export; 0 if they train more than adapters and embeddings.
uint64_t exportBytes(const std::vector<MatchedGroup>& groups, const Pipeline& base);

// Leaves a checkpoint of adapters in its run's exports/, as `comfy`. `notify` gets any failure, and with the first
// export its usage hints. Only for a DoRA along the outputs does it start LibTorch's threads.
void autoExport(const RunFolder& run, const Checkpoint& checkpoint, const Family& model, const Notify& notify);

} // namespace burnish
