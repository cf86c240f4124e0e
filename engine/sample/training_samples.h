#pragma once

#include "data/dataset.h"
#include "sample/sampler.h"

// Which samples a recipe's `preview` settings ask for.
namespace burnish {

struct TrainingSample {
    SamplePrompt prompt;                // With the trigger filled in.
    std::optional<DatasetImage> target; // The image that the prompt is the caption of.
    bool isOwn = false;                 // The user wrote the prompt.
    bool quotesDataset = false;         // Then the prompt is kept out of images, which may be shared.
};

// The training images whose captions are used as prompts, evenly spread over the dataset.
std::vector<DatasetImage> sampledImages(const Dataset& dataset, const PreviewSettings& settings);
// At the size of the image's bucket, unless `preview.size` says otherwise.
SamplePrompt captionPrompt(const Recipe& recipe, const DatasetImage& image);
TrainingSample ownSample(SamplePrompt prompt, const Recipe& recipe, const Dataset& dataset);
// By slot: the dataset's captions, the scenes, and last the user's own prompts, so that adding one renumbers none.
std::vector<TrainingSample> trainingSamplesOf(const Recipe& recipe, const Dataset& dataset);
SampleSettings sampleSettingsOf(const Recipe& recipe, const SamplePrompt& prompt, size_t slot);

} // namespace burnish
