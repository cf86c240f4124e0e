#include "train/regularisation_images.h"

#include "compute/device_lease.h"
#include "core/text.h"
#include "core/write_lock.h"
#include "data/image_file.h"
#include "data/sources/image_discovery.h"
#include "models/frozen_adapters.h"
#include "models/prediction_check.h"
#include "runs/base_model.h"
#include "sample/training_samples.h"
#include "train/memory/memory_plan.h"

#include <ranges>
#include <set>

namespace burnish {
namespace {

std::vector<std::string> classPromptsOf(const DataSource& source, const Family& model) {
    std::vector<std::string> prompts;
    for (const std::string& line : split(source.caption, '\n'))
        if (!trimmed(line).empty())
            prompts.emplace_back(trimmed(line));
    if (prompts.empty() && model.info().readsText)
        throw badInput(
            concat("There are no regularisation images in ", source.path, ", and no `caption` to generate them from."),
            "Give that item of `data` one, such as `a photo of a dog`, or correct its path.");
    return prompts.empty() ? std::vector<std::string>(1) : prompts;
}

// With the run's own memory savings, so that it fits.
void loadWithinMemory(Family& model, Recipe& recipe, const DeviceChoice& device, Channel& channel) {
    recipe.preview.everySteps = 1;
    recipe.preview.size = recipe.resolution;
    CostModel costs(recipe, device.device.is_cpu(), device.workers);
    planMemory(recipe, costs, MemoryBudget::on(device));
    loadComponents(model, "Loading the model", channel.progressCallback(),
                   placementFor(recipe, costs.metaModel()).whileTraining);
    attachFrozenAdapters(model, recipe.model.adapters, AdapterUse::Previews, recipe.precision);
}

// Reuses the previous image's encodings, since the text encoder may have to be read from disk.
void updateEncodedPrompts(EncodedPrompts& encoded, const Family& model, const SampleSettings& settings) {
    const EncodedPrompts before = std::exchange(encoded, {});
    for (const Prompt& prompt : promptsOf(model, settings))
        encoded[prompt] = before.contains(prompt) ? before.at(prompt) : encodePrompt(model, prompt, settings.precision);
}

// Continues where an interrupted call left off.
void generateInto(const DataSource& source, const Family& model, const Recipe& recipe, Channel& channel) {
    const std::vector<std::string> prompts = classPromptsOf(source, model);
    const WriteLock lock(source.path,
                         [&] { channel.reportProgress("Waiting for another run's regularisation images"); });
    if (!awaitsRegularisationImages(source)) // Two sources, or two runs, may name one folder.
        return;
    const fs::path partial = partialOf(source.path);
    const int64_t count = std::max(recipe.prior.images, std::ssize(prompts));
    createFolder(partial);
    std::set<fs::path> wanted;
    EncodedPrompts encoded;
    for (int64_t index = 0; index < count; ++index) {
        channel.reportProgress("Generating regularisation images", index, count);
        const SampleSettings settings = sampleSettingsOf(recipe, {prompts[index % prompts.size()]}, index);
        PngText text = settings.asText();
        text["drawn_by"] = concat(join(model.fingerprints() | std::views::values, " "), " at ", settings.size.width);
        const fs::path file = partial / concat("class-", zeroPadded(index, 5), ".png");
        const fs::path caption = fs::path(file).replace_extension(".txt");
        wanted.insert({file, caption});
        writeDurably(caption, settings.prompt + "\n");
        if (isFile(file) && readImage(file).text == text)
            continue;
        updateEncodedPrompts(encoded, model, settings);
        writePng(file,
                 generateImage(model, settings, [&](std::string_view, int64_t) { channel.poll(); }, encoded), text);
    }
    for (const fs::path& entry : entriesOf(partial))
        if (!wanted.contains(entry))
            removeQuietly(entry);
    renameDurably(partial, source.path);
    channel.notify(notices::RegularisationImagesGenerated{count, source.path});
}

} // namespace

bool generateMissingRegularisationImages(const Recipe& recipe, const DeviceChoice& device, Channel& channel) {
    std::vector<DataSource> sources;
    std::ranges::copy_if(recipe.data, std::back_inserter(sources), awaitsRegularisationImages);
    if (sources.empty())
        return false;
    const DeviceLease lease(device.device, DeviceLease::Holder::Run, {recipe.deterministic.value(), recipe.tf32});
    ModelSettings base = recipe.model;
    if (base.convertsPrediction) { // The base model has yet to learn the new prediction type.
        base.prediction = Prediction::Auto;
        base.zeroTerminalSnr.reset();
    }
    const std::unique_ptr<Family> model = openModel(base, device.device);
    for (const DataSource& source : sources)
        classPromptsOf(source, *model); // Validates the prompts before the model is loaded.
    Recipe generation = recipe;
    loadWithinMemory(*model, generation, device, channel);
    requirePredictionFits(*model, recipe.precision);
    for (const DataSource& source : sources)
        generateInto(source, *model, generation, channel);
    return true;
}

} // namespace burnish
