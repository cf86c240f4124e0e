#include "train/run_dataset.h"

#include "core/text.h"
#include "data/rescan.h"
#include "data/validation_split.h"
#include "train/regularisation_images.h"
#include "train/run_plan.h"

namespace burnish {
namespace {

// The images get the paths that they will have on the client, once it has fetched them.
Dataset withGeneratedImages(const SentDataset& sent, const Recipe& recipe, const DeviceChoice& device,
                            Channel& channel) {
    Dataset dataset = sent.dataset;
    for (size_t index = 0; index < recipe.data.size(); ++index) {
        if (!recipe.data[index].prior || std::ranges::count(dataset.images, index, &DatasetImage::source) > 0)
            continue;
        Recipe generation = recipe;
        generation.data = {recipe.data[index]};
        generation.data.front().path = sent.generatedFolder / toText(index);
        generateMissingRegularisationImages(generation, device, channel);
        std::vector<DatasetImage> generated = scanDataset(generation.data).images;
        for (DatasetImage& image : generated) {
            image.source = index;
            image.file.container = std::exchange(image.file.path, recipe.data[index].path / image.file.name);
        }
        const auto later =
            std::ranges::find_if(dataset.images, [&](const DatasetImage& each) { return each.source > index; });
        dataset.images.insert(later, generated.begin(), generated.end());
    }
    return dataset;
}

} // namespace

Dataset scanForRun(const std::vector<DataSource>& data, const RunSource& source, Channel& channel) {
    if (data.empty())
        throw badInput("There are no images to train on.",
                       "Choose a folder of them in the settings (--data on the command line).");
    const auto onProgress = [&](int64_t done, int64_t total) {
        if (total == 0) // Called for every file that is listed, with nothing new to report.
            channel.poll();
        else
            channel.reportProgress("Checking images", done, total);
    };
    channel.reportProgress("Checking images");
    Dataset dataset =
        source.weightsOnly ? scanDataset(data, {onProgress}) : rescanDataset(data, source.knownData, {onProgress});
    if (const std::optional<Error> refusal = dataset.refusal())
        throw Error(*refusal);
    dataset.dropLeftOut();
    return dataset;
}

// The user's own images are checked before any regularisation image is generated.
Dataset loadDataset(const Recipe& recipe, const RunSource& source, const DeviceChoice& device, Channel& channel) {
    Dataset dataset = source.sentDataset ? source.sentDataset->dataset : scanForRun(recipe.data, source, channel);
    requireTokensInCaptions(recipe, dataset);
    if (source.sentDataset)
        dataset = withGeneratedImages(*source.sentDataset, recipe, device, channel);
    else if (generateMissingRegularisationImages(recipe, device, channel))
        dataset = scanForRun(recipe.data, source, channel);
    if (const int64_t seen = holdOut(dataset, recipe.validate.holdOut, source.knownData); seen > 0 && source.checkpoint)
        channel.notify(notices::ImagesFlawed{notices::ImageFlaw::HeldOutAfterTraining, seen});
    return dataset;
}

} // namespace burnish
