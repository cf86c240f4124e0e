#include "train/data_loader.h"

#include "data/references.h"
#include "sample/training_samples.h"

#include <algorithm>

namespace burnish {
namespace {

// Which crops and captions of one image the run will use.
struct UsedVariants {
    using CropVariant = std::pair<Size, size_t>; // With its bucket.

    std::set<CropVariant> crops;
    std::set<std::pair<size_t, CropVariant>> captions; // Each with its crop, if it is encoded with references.
};

// SDXL's size and crop conditioning. The corner is measured in the resized and flipped image.
CropInfo cropInfoOf(const DatasetImage& image, const Crop& crop) {
    const Size original = image.info.size;
    const int64_t left = crop.mirrored ? original.width - crop.left - crop.kept.width : crop.left;
    return {original, left * crop.scaled.width / crop.kept.width, crop.top * crop.scaled.height / crop.kept.height,
            crop.scaled};
}

// The image's view, and then its references'.
std::vector<EncodingCache::View> viewsOf(const DatasetImage& image, const Crop& crop, const Buckets& buckets) {
    std::vector<EncodingCache::View> views{{&image, crop}};
    for (const DatasetImage& reference : image.references)
        views.emplace_back(&reference, referenceCropOf(reference, image, crop, buckets));
    return views;
}

} // namespace

DataLoader::DataLoader(const RunPlan& plan, const LoadedModel& model, uint64_t reserveBytes, Channel& channel)
    : m_plan(plan), m_model(*model.family), m_channel(channel), m_buckets(plan.recipe),
      m_order(*plan.dataset, plan.recipe), m_encodings(plan, model, reserveBytes, channel) {
    const LayerTable textLayers = model.family->layersOf(Role::TextEncoder);
    for (const MatchedGroup& group : model.groups)
        if (group.trainsAnyOf(textLayers))
            m_textGroups.push_back(group.settings);
}

bool DataLoader::trainsText(int64_t step) const {
    return std::ranges::any_of(m_textGroups, [&](const Group& group) { return group.trainsIn(step); });
}

EncodingCache::Caption DataLoader::captionAt(std::string text, const DatasetImage& image, const Crop& crop) const {
    if (!m_model.info().textReadsReferences)
        return {std::move(text)};
    const std::vector<EncodingCache::View> views = viewsOf(image, crop, m_buckets);
    return {std::move(text), {views.begin() + 1, views.end()}};
}

std::string DataLoader::fillCache(int64_t lastStep, WorkerGroup& workers) {
    constexpr int64_t epochsCached = 64; // Cache 64 epochs ahead; later crops and captions are encoded on demand.
    const std::vector<DatasetImage>& images = m_plan.dataset->images;
    const CaptionSettings& settings = m_plan.recipe.captions;
    std::vector<UsedVariants> usedVariants(images.size());

    std::vector<EncodingCache::View> views;
    std::vector<EncodingCache::Caption> captions;
    const bool encodesReferences = m_model.info().textReadsReferences && m_plan.recipe.teachesEditing();
    bool textIsUnchanged = true;
    Position position = m_plan.startPosition;
    for (int64_t step = m_plan.startStep + 1;
         step <= lastStep && position.epoch < m_plan.startPosition.epoch + epochsCached; ++step) {
        m_channel.poll();
        textIsUnchanged = textIsUnchanged && !trainsText(step);
        const DataOrder::Slice slice = m_order.take(position, m_plan.recipe.batchSize);
        position = slice.next;
        for (size_t index = 0; index < slice.items.size(); ++index) {
            const SizedImage& item = slice.items[index];
            const DatasetImage& image = images[item.image];
            UsedVariants& used = usedVariants[item.image];
            const Variant variant = chooseVariant(image, settings, rngKeyAt(step, index));
            const auto crop = [&] { return cropOf(image, item.bucket, variant.crop); };
            const UsedVariants::CropVariant cropVariant(item.bucket, variant.crop);
            if (used.crops.insert(cropVariant).second)
                std::ranges::copy(viewsOf(image, crop(), m_buckets), std::back_inserter(views));
            if (textIsUnchanged &&
                used.captions.emplace(variant.caption, encodesReferences ? cropVariant : UsedVariants::CropVariant())
                    .second)
                captions.push_back(captionAt(captionOf(image, settings, variant.caption), image, crop()));
        }
    }
    for (const DatasetImage* image : validationImages()) {
        std::ranges::copy(viewsOf(*image, cropOf(*image, m_buckets), m_buckets), std::back_inserter(views));
        if (m_textGroups.empty())
            captions.push_back(captionAt(image->caption(), *image, cropOf(*image, m_buckets)));
    }
    if (m_plan.recipe.memory.unloadEncoders.value_or(false) && m_textGroups.empty())
        captions.emplace_back(); // A resume may turn caption dropout on.
    if (encodesReferences && m_textGroups.empty())
        captions.push_back({m_plan.recipe.largestExample.caption}); // The memory probe takes it without references.
    std::string report = m_encodings.prepare(views, captions, workers);
    if (m_textGroups.empty())
        preparePrompts();
    return report;
}

void DataLoader::preparePrompts() {
    const PreviewSettings& settings = m_plan.recipe.preview;
    if (settings.everySteps == 0)
        return;
    const Recipe& recipe = m_plan.recipe;
    const ModelInfo& info = m_model.info();
    const std::vector<TrainingSample> samples = trainingSamplesOf(recipe, *m_plan.dataset);
    const auto encode = [&](const Prompt& prompt) {
        if (!m_prompts.contains(prompt))
            m_prompts[prompt] = m_encodings.prompt(prompt);
    };
    for (int64_t index = 0; index < std::ssize(samples); ++index) {
        m_channel.reportProgress("Encoding the samples' prompts", index, std::ssize(samples));
        std::vector<Image> references;
        if (info.textReadsReferences)
            references = prepareReferences(samples[index], recipe, info.transparency);
        std::ranges::for_each(
            promptsOf(m_model, sampleSettingsOf(recipe, samples[index].prompt, index, std::move(references))), encode);
    }
    if (settings.guidance > 1)
        encode({settings.negative, true}); // For prompts that are added later.
}

std::optional<Conditioning> DataLoader::frozenText(const std::string& caption) {
    return m_textGroups.empty() ? std::optional(m_encodings.text({caption})) : std::nullopt;
}

void DataLoader::prefetch(int64_t step, Position position) {
    m_prefetchedStep = step;
    const auto task = std::make_shared<std::packaged_task<std::optional<Batch>()>>(
        [=, this] { return assemble(step, position, Source::Cache); });
    m_prefetched = task->get_future();
    if (!m_prefetchThread)
        m_prefetchThread.emplace(1);
    m_prefetchThread->run([task] { (*task)(); });
}

DataLoader::Batch DataLoader::take(int64_t step, Position position) {
    std::optional<Batch> batch = m_prefetched.valid() ? m_prefetched.get() : std::nullopt;
    if (!batch || step != m_prefetchedStep)
        batch = assemble(step, position, Source::CacheOrModel);
    return std::move(batch).value();
}

std::vector<at::Tensor> DataLoader::latentsOf(const DatasetImage& image, const Crop& crop, Source source) {
    std::vector<at::Tensor> all;
    for (const EncodingCache::View& view : viewsOf(image, crop, m_buckets)) {
        const std::optional<at::Tensor> latents =
            source == Source::Cache ? m_encodings.cachedLatents(view) : m_encodings.latents(view);
        if (!latents)
            return {};
        all.push_back(*latents);
    }
    return all;
}

std::optional<DataLoader::Batch> DataLoader::assemble(int64_t step, Position position, Source source) {
    const bool encodesInStep = trainsText(step);
    if (encodesInStep)
        m_encodings.invalidateTextEncoder();
    const DataOrder::Slice slice = m_order.take(position, m_plan.recipe.batchSize);
    Batch batch{.next = slice.next};
    for (const SizedImage& item : slice.items) {
        const DatasetImage& image = m_plan.dataset->images[item.image];
        const RngKey rngKey = rngKeyAt(step, batch.examples.size());
        const Variant variant = chooseVariant(image, m_plan.recipe.captions, rngKey);
        const Crop crop = cropOf(image, item.bucket, variant.crop);
        const std::vector<at::Tensor> latents = latentsOf(image, crop, source);
        if (latents.empty())
            return std::nullopt;
        Example example =
            makeExample(m_model, latents.front(), captionOf(image, m_plan.recipe.captions, variant.caption), rngKey,
                        m_plan.recipe.loss, m_plan.recipe.timesteps);
        example.references.assign(latents.begin() + 1, latents.end());
        example.mask = m_encodings.mask({&image, crop});
        example.isRegularisation = image.imageSettings.isRegularisation;
        example.image = image.id();
        example.cropInfo = cropInfoOf(image, crop);
        const EncodingCache::Caption caption = captionAt(example.caption, image, crop);
        if (encodesInStep) {
            example.referenceImages = m_encodings.promptOf(caption).references;
        } else {
            example.text = source == Source::Cache ? m_encodings.cachedText(caption) : m_encodings.text(caption);
            if (!example.text)
                return std::nullopt;
        }
        batch.examples.push_back(std::move(example));
    }
    return batch;
}

std::vector<const DatasetImage*> DataLoader::validationImages() const {
    const bool anyHeldOut = m_plan.dataset->heldOutCount() > 0;
    std::vector<const DatasetImage*> pool;
    for (const DatasetImage& image : m_plan.dataset->images)
        if (image.heldOut == anyHeldOut && !image.imageSettings.isRegularisation)
            pool.push_back(&image);
    std::ranges::sort(pool, {}, [](const DatasetImage* image) { return std::tie(image->info.hash, image->text); });
    const ValidateSettings& settings = m_plan.recipe.validate;
    std::vector<const DatasetImage*> chosen(
        settings.everySteps > 0 ? std::max(settings.draws, m_plan.dataset->heldOutCount()) : 0);
    for (size_t index = 0; index < chosen.size(); ++index)
        chosen[index] = pool[index % pool.size()];
    return chosen;
}

std::vector<Example> DataLoader::validationExamples() {
    const std::vector<const DatasetImage*> images = validationImages();
    const TimestepSettings uniformTimesteps{m_plan.recipe.timesteps.min, m_plan.recipe.timesteps.max};
    std::vector<Example> examples;
    for (const DatasetImage* image : images) {
        const int64_t index = std::ssize(examples);
        const Crop crop = cropOf(*image, m_buckets);
        const std::vector<at::Tensor> latents = latentsOf(*image, crop, Source::CacheOrModel);
        Example& example =
            examples.emplace_back(makeExample(m_model, latents.front(), image->caption(), {.index = index}));
        example.references.assign(latents.begin() + 1, latents.end());
        example.time = m_model.schedule().sampleTimestep(timestepFraction(
            uniformTimesteps, (static_cast<double>(index) + 0.5) / static_cast<double>(images.size())));
        example.mask = m_encodings.mask({image, crop});
        example.image = image->id();
        example.cropInfo = cropInfoOf(*image, crop);
        if (const EncodingCache::Caption caption = captionAt(example.caption, *image, crop); m_textGroups.empty())
            example.text = m_encodings.text(caption);
        else
            example.referenceImages = m_encodings.promptOf(caption).references;
    }
    return examples;
}

} // namespace burnish
