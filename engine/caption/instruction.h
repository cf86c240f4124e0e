#pragma once

#include "recipe/family_spec.h"

// What a model is asked to write. What a caption leaves out is what the trigger learns.
namespace burnish {

enum class CaptionLength : std::uint8_t {
    Short, // Within CLIP's 75 tokens.
    Long,
};

// What suits the model that is to be trained. `family` is null if it has not been opened. Many people caption before
// they choose one, so the starter and an unknown model count as one of today's.
CaptionLength captionLengthFor(const std::string& model, const FamilySpec* family);

// With `[trigger]` where the subject's name goes. `auto` is a subject if there is a trigger.
std::string captionInstruction(Goal goal, bool hasTrigger, CaptionLength length);
int64_t maxTokensFor(CaptionLength length);

} // namespace burnish
