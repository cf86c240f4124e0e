#include "train/regularisation_images.h"

#include "core/text.h"
#include "core/write_lock.h"
#include "data/image_file.h"
#include "data/sources/candidates.h"
#include "models/prediction_check.h"
#include "runs/base_model.h"
#include "train/memory/memory_plan.h"
#include "train/previews.h"

#include <ranges>
#include <set>

namespace burnish {
namespace {

std::vector<std::string> promptsOf(const DataSource& source, const Family& model) {
    std::vector<std::string> prompts;
    for (const std::string& line : split(source.caption, '\n'))
        if (!trimmed(line).empty())
            prompts.emplace_back(trimmed(line));
    if (prompts.empty() && model.facts().readsText)
        throw badInput(
            concat("There are no regularisation images in ", source.path, ", and no `caption` to draw them from."),
            "Give that item of `data` one, such as `a photo of a dog`, or correct its path.");
    return prompts.empty() ? std::vector<std::string>(1) : prompts;
}

// As the run itself would keep it, so that it fits.
void load(Family& model, Recipe& recipe, const DeviceChoice& device, Channel& channel) {
    recipe.preview.everySteps = 1;
    recipe.preview.size = recipe.resolution;
    CostModel costs(recipe, device.device.is_cpu(), device.workers);
    planMemory(recipe, costs, MemoryBudget::on(device));
    loadComponents(model, "Loading the model", std::bind_front(&Channel::reportProgress, &channel),
                   placementFor(recipe, costs.metaModel()).whileTraining);
}

// The text encoder may have to be read from its files, and most images have the prompts of the one before.
void keepEncoded(EncodedPrompts& encoded, const Family& model, const SampleSettings& settings) {
    const EncodedPrompts before = std::exchange(encoded, {});
    for (const Prompt& prompt : {Prompt{settings.prompt}, Prompt{settings.negative, true}})
        encoded[prompt] = before.contains(prompt) ? before.at(prompt) : encodePrompt(model, prompt, settings.precision);
}

// A drawing that was cut short is gone on with.
void fill(const DataSource& source, const Family& model, const Recipe& recipe, Channel& channel) {
    const std::vector<std::string> prompts = promptsOf(source, model);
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
        channel.reportProgress("Drawing regularisation images", index, count);
        const SampleSettings settings = previewSettings(recipe, prompts[index % prompts.size()], index);
        PngText text = settings.asText();
        text["drawn_by"] = concat(join(model.fingerprints() | std::views::values, " "), " at ", settings.size.width);
        const fs::path file = partial / concat("class-", zeroPadded(index, 5), ".png");
        const fs::path caption = fs::path(file).replace_extension(".txt");
        wanted.insert({file, caption});
        writeDurably(caption, settings.prompt + "\n");
        if (isFile(file) && readImage(file).text == text)
            continue;
        keepEncoded(encoded, model, settings);
        writePng(file, drawImage(model, settings, [&](std::string_view, int64_t) { channel.poll(); }, encoded), text);
    }
    for (const fs::path& entry : entriesOf(partial))
        if (!wanted.contains(entry))
            removeQuietly(entry);
    renameDurably(partial, source.path);
    channel.post(NoticeGiven{
        concat("The base model has drawn ", counted(count, "regularisation image"), " into ", source.path, ".")});
}

} // namespace

bool drawMissingRegularisationImages(const Recipe& recipe, const DeviceChoice& device, Channel& channel) {
    std::vector<DataSource> sources;
    std::ranges::copy_if(recipe.data, std::back_inserter(sources), awaitsRegularisationImages);
    if (sources.empty())
        return false;
    ModelSettings base = recipe.model;
    if (base.convertsPrediction) { // It has yet to learn these.
        base.prediction = Prediction::Auto;
        base.zeroTerminalSnr.reset();
    }
    const std::unique_ptr<Family> model = openModel(base, device.device);
    for (const DataSource& source : sources)
        promptsOf(source, *model); // Before the long work.
    Recipe drawing = recipe;
    load(*model, drawing, device, channel);
    requirePredictionFits(*model, recipe.precision);
    for (const DataSource& source : sources)
        fill(source, *model, drawing, channel);
    return true;
}

} // namespace burnish
