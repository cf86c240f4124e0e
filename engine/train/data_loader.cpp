#include "train/data_loader.h"

#include "train/previews.h"

#include <algorithm>

namespace burnish {
namespace {

// Which variants of one image come up.
struct Demand {
    std::vector<bool> crops;
    std::vector<bool> captions;
};

// The corner is measured in the image as it is once scaled and mirrored.
CropInfo frameOf(const DatasetImage& image, const Crop& crop) {
    const Size original = image.facts.size;
    const int64_t left = crop.mirrored ? original.width - crop.left - crop.kept.width : crop.left;
    return {original, left * crop.scaled.width / crop.kept.width, crop.top * crop.scaled.height / crop.kept.height,
            crop.scaled};
}

} // namespace

DataLoader::DataLoader(const PreparedRun& run, uint64_t reserveBytes, Channel& channel)
    : m_run(run), m_channel(channel), m_buckets(run.recipe), m_order(run.dataset, m_buckets, run.recipe.seed),
      m_encodings(run, reserveBytes, channel) {
    const LayerTable textLayers = run.model->layersOf(Role::TextEncoder);
    for (const MatchedGroup& group : run.groups)
        if (group.trainsAnyOf(textLayers))
            m_textGroups.push_back(group.settings);
}

bool DataLoader::trainsText(int64_t step) const {
    return std::ranges::any_of(m_textGroups, [&](const Group& group) { return group.trainsIn(step); });
}

std::string DataLoader::prepare(int64_t lastStep, WorkerGroup& workers) {
    constexpr int64_t epochsForeseen = 64; // By then hardly a variant is new, and one that is can wait for its step.
    const std::vector<DatasetImage>& images = m_run.dataset.images;
    const CaptionSettings& settings = m_run.recipe.captions;
    std::vector<Demand> demands;
    demands.reserve(images.size());
    for (const DatasetImage& image : images)
        demands.push_back({std::vector<bool>(countCrops(image)), std::vector<bool>(countCaptions(image, settings))});

    std::vector<EncodingCache::View> views;
    std::vector<std::string> captions;
    bool textIsAsNow = true;
    Position position = m_run.position;
    for (int64_t step = m_run.stepsDone + 1; step <= lastStep && position.epoch < m_run.position.epoch + epochsForeseen;
         ++step) {
        m_channel.poll();
        textIsAsNow = textIsAsNow && !trainsText(step);
        const DataOrder::Slice slice = m_order.take(position, m_run.recipe.batchSize);
        position = slice.next;
        for (size_t place = 0; place < slice.items.size(); ++place) {
            const DatasetImage& image = images[slice.items[place]];
            Demand& demand = demands[slice.items[place]];
            const Variant variant = drawVariant(image, settings, drawAt(step, place));
            if (!demand.crops[variant.crop])
                views.emplace_back(&image, cropOf(image, m_buckets, variant.crop));
            if (!demand.captions[variant.caption] && textIsAsNow)
                captions.push_back(captionOf(image, settings, variant.caption));
            demand.crops[variant.crop] = true;
            demand.captions[variant.caption] = true;
        }
    }
    for (const DatasetImage* image : probedImages()) {
        views.emplace_back(image, cropOf(*image, m_buckets));
        if (m_textGroups.empty())
            captions.push_back(image->caption());
    }
    if (m_run.recipe.memory.unloadEncoders.value_or(false) && m_textGroups.empty())
        captions.emplace_back(); // A resume may turn caption dropout on.
    std::string report = m_encodings.prepare(views, captions, workers);
    if (m_textGroups.empty())
        preparePrompts();
    return report;
}

void DataLoader::preparePrompts() {
    const PreviewSettings& settings = m_run.recipe.preview;
    if (settings.everySteps == 0)
        return;
    std::vector<Prompt> prompts{{settings.negative, true}};
    for (const DatasetImage& image : previewedImages(m_run.dataset, settings))
        prompts.push_back({image.caption()});
    for (const std::string& text : settings.prompts)
        prompts.push_back({text});
    for (int64_t index = 0; index < std::ssize(prompts); ++index) {
        m_channel.reportProgress("Encoding the previews' prompts", index, std::ssize(prompts));
        m_prompts[prompts[index]] = m_encodings.prompt(prompts[index]);
    }
}

std::optional<Conditioning> DataLoader::frozenText(const std::string& caption) {
    return m_textGroups.empty() ? std::optional(m_encodings.text(caption)) : std::nullopt;
}

void DataLoader::prefetch(int64_t step, Position position) {
    m_prefetchedStep = step;
    const auto task = std::make_shared<std::packaged_task<std::optional<Batch>()>>(
        [=, this] { return assemble(step, position, Source::Cache); });
    m_prefetched = task->get_future();
    if (!m_loader)
        m_loader.emplace(1);
    m_loader->run([task] { (*task)(); });
}

void DataLoader::awaitPrefetch() const {
    if (m_prefetched.valid())
        m_prefetched.wait();
}

DataLoader::Batch DataLoader::take(int64_t step, Position position) {
    std::optional<Batch> batch = m_prefetched.valid() ? m_prefetched.get() : std::nullopt;
    if (!batch || step != m_prefetchedStep)
        batch = assemble(step, position, Source::CacheOrModel);
    return std::move(batch).value();
}

std::optional<DataLoader::Batch> DataLoader::assemble(int64_t step, Position position, Source source) {
    const bool textIsLive = trainsText(step);
    if (textIsLive)
        m_encodings.textEncoderChanges();
    const DataOrder::Slice slice = m_order.take(position, m_run.recipe.batchSize);
    Batch batch{.next = slice.next};
    for (const size_t item : slice.items) {
        const DatasetImage& image = m_run.dataset.images[item];
        const RngKey draw = drawAt(step, batch.examples.size());
        const Variant variant = drawVariant(image, m_run.recipe.captions, draw);
        const Crop crop = cropOf(image, m_buckets, variant.crop);
        const std::optional<at::Tensor> latents =
            source == Source::Cache ? m_encodings.storedLatents({&image, crop}) : m_encodings.latents({&image, crop});
        if (!latents)
            return std::nullopt;
        Example example = drawExample(*m_run.model, *latents, captionOf(image, m_run.recipe.captions, variant.caption),
                                      draw, m_run.recipe.loss.noiseOffset, m_run.recipe.timesteps);
        example.mask = m_encodings.mask({&image, crop});
        example.isClass = image.treatment.isClass;
        example.image = image.id();
        example.frame = frameOf(image, crop);
        if (!textIsLive) {
            example.text =
                source == Source::Cache ? m_encodings.storedText(example.caption) : m_encodings.text(example.caption);
            if (!example.text)
                return std::nullopt;
        }
        batch.examples.push_back(std::move(example));
    }
    return batch;
}

std::vector<const DatasetImage*> DataLoader::probedImages() const {
    const bool anyHeldOut = m_run.dataset.heldOutCount() > 0;
    std::vector<const DatasetImage*> pool;
    for (const DatasetImage& image : m_run.dataset.images)
        if (image.heldOut == anyHeldOut && !image.treatment.isClass)
            pool.push_back(&image);
    std::ranges::sort(pool, {}, [](const DatasetImage* image) { return std::tie(image->facts.hash, image->text); });
    const ValidateSettings& settings = m_run.recipe.validate;
    std::vector<const DatasetImage*> probed(
        settings.everySteps > 0 ? std::max(settings.draws, m_run.dataset.heldOutCount()) : 0);
    for (size_t index = 0; index < probed.size(); ++index)
        probed[index] = pool[index % pool.size()];
    return probed;
}

std::vector<Example> DataLoader::probes() {
    const std::vector<const DatasetImage*> images = probedImages();
    const TimestepSettings evenly{m_run.recipe.timesteps.min, m_run.recipe.timesteps.max};
    std::vector<Example> probes;
    for (const DatasetImage* image : images) {
        const int64_t place = std::ssize(probes);
        Example& probe = probes.emplace_back(drawExample(
            *m_run.model, m_encodings.latents({image, cropOf(*image, m_buckets)}), image->caption(), {.place = place}));
        probe.time = m_run.model->schedule().drawTime(
            placeAmong(evenly, (static_cast<double>(place) + 0.5) / static_cast<double>(images.size())));
        probe.mask = m_encodings.mask({image, cropOf(*image, m_buckets)});
        probe.image = image->id();
        probe.frame = frameOf(*image, cropOf(*image, m_buckets));
        probe.text = frozenText(probe.caption);
    }
    return probes;
}

} // namespace burnish
