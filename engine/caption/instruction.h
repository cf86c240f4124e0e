#pragma once

#include "recipe/recipe.h"

// What a model is asked to write. What a caption leaves out is what the trigger learns.
namespace burnish {

enum class CaptionLength : std::uint8_t {
    Short, // Within CLIP's 75 tokens.
    Long,
};

// With `[trigger]` where the subject's name goes. `auto` is a subject if there is a trigger.
std::string captionInstruction(Goal goal, bool hasTrigger, CaptionLength length);
int64_t maxTokensFor(CaptionLength length);

} // namespace burnish
