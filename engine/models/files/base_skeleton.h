#pragma once

#include "models/files/pipeline_loader.h"

// A model without its weights: its configs, tokenizers and shapes. That is enough to export adapters.
namespace burnish {

void writeSkeleton(const fs::path& folder, const Pipeline& pipeline);
bool isSkeleton(const fs::path& folder);
// `settings` are a run's, which has resolved them. Reading a tensor throws.
Pipeline readSkeleton(const fs::path& folder, const ModelSettings& settings);

} // namespace burnish
