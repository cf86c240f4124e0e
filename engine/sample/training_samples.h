#pragma once

#include "data/dataset.h"
#include "sample/sampler.h"

// Which samples a recipe's `preview` settings ask for. Their slots hold the dataset's captions, then the scenes, then
// the user's own prompts, so that a prompt that is added renumbers none.
namespace burnish {

// The training images whose captions are used as prompts, evenly spread over the dataset.
std::vector<DatasetImage> sampledImages(const Dataset& dataset, const PreviewSettings& settings);
// At the size of the image's bucket, unless `preview.size` says otherwise.
SamplePrompt captionPrompt(const Recipe& recipe, const DatasetImage& image);
// These two fill in the trigger words.
std::vector<SamplePrompt> scenePrompts(const Recipe& recipe, const Dataset& dataset);
SamplePrompt withTrigger(SamplePrompt prompt, const Recipe& recipe, const Dataset& dataset);
// All three kinds, by slot.
std::vector<SamplePrompt> samplePromptsOf(const Recipe& recipe, const Dataset& dataset);
SampleSettings sampleSettingsOf(const Recipe& recipe, const SamplePrompt& prompt, size_t slot);

} // namespace burnish
