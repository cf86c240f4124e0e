#pragma once

#include "data/dataset.h"
#include "sample/sampler.h"

// Which samples a recipe's `preview` settings ask for.
namespace burnish {

struct TrainingSample {
    SamplePrompt prompt;                  // With the trigger filled in.
    std::optional<DatasetImage> target;   // The image that the prompt is the caption of.
    bool isOwn = false;                   // The user wrote the prompt.
    bool quotesDataset = false;           // Then the prompt is kept out of images, which may be shared.
    std::vector<DatasetImage> references; // From the dataset, unless the prompt names its own.
};

// The images whose captions are used as prompts, evenly spread over the dataset. Held-out pairs come first, since they
// show whether an edit carries over to new images. The rest are training images.
std::vector<DatasetImage> sampledImages(const Dataset& dataset, const PreviewSettings& settings);
// At the size of the image's bucket, unless `preview.size` says otherwise.
SamplePrompt captionPrompt(const Recipe& recipe, const DatasetImage& image);
// In a run that teaches editing, a prompt without references edits those of the first pair.
TrainingSample ownSample(SamplePrompt prompt, const Recipe& recipe, const Dataset& dataset);
// By slot: the dataset's captions, the scenes, and last the user's own prompts, so that adding one renumbers none.
std::vector<TrainingSample> trainingSamplesOf(const Recipe& recipe, const Dataset& dataset);
// Decodes and crops them as training does.
std::vector<Image> prepareReferences(const TrainingSample& sample, const Recipe& recipe, Transparency transparency);

// A prompt with no size takes that of its first reference.
SampleSettings sampleSettingsOf(const Recipe& recipe, const SamplePrompt& prompt, size_t slot,
                                std::vector<Image> references = {});

} // namespace burnish
