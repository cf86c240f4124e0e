#pragma once

#include "formats/safetensors.h"
#include "models/files/pipeline.h"
#include "recipe/draft.h"

// How a model has to be run, where its weights do not show that: an export states it, and whoever opens that follows.
namespace burnish {

// Of a model that is open.
Metadata statementsOf(const Pipeline& pipeline, bool isPredictionChosen);

// That of its settings, or else the one that its file states, or else 1.
int64_t clipSkipOf(const Pipeline& pipeline);

// The draft, laid over what a fine-tune's file or folder states. The draft's model must be at hand.
RecipeDraft overStatedSettings(const RecipeDraft& draft, const fs::path& fineTune);

} // namespace burnish
