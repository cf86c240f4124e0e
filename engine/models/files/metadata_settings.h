#pragma once

#include "formats/safetensors.h"
#include "models/files/pipeline_loader.h"
#include "recipe/recipe_draft.h"

// Settings that weights do not show, such as clip skip: an export writes them into its metadata, and loading reads
// them.
namespace burnish {

// For an export of this model.
Metadata settingsMetadata(const Pipeline& pipeline, bool isPredictionChosen);

// Clip skip from the settings, or else from the file's metadata, or else 1.
int64_t clipSkipOf(const Pipeline& pipeline);

// The draft, on top of the settings in a fine-tune's metadata. The draft's model must be on this machine.
RecipeDraft withMetadataSettings(const RecipeDraft& draft, const fs::path& fineTune);

} // namespace burnish
