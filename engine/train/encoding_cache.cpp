#include "train/encoding_cache.h"

#include "core/parallel.h"
#include "core/text.h"
#include "data/augmentation.h"
#include "data/image_file.h"
#include "data/masks.h"
#include "models/vae_tiling.h"

#include <ATen/ATen.h>
#include <atomic>

namespace burnish {
namespace {

bool areFinite(const NamedTensors& tensors) {
    return std::ranges::all_of(
        tensors, [](const NamedTensors::value_type& each) { return each.second.isfinite().all().item<bool>(); });
}

void requireFinite(const NamedTensors& latents, const DatasetImage& image) {
    if (!areFinite(latents))
        throw badInput(concat("The VAE turns ", image.file.path, " into values that are not finite."),
                       "Give a working VAE with `model.vae`, or leave that image out.");
}

} // namespace

EncodingCache::EncodingCache(const RunPlan& plan, const LoadedModel& model, uint64_t reserveBytes, Channel& channel)
    : m_plan(plan), m_model(*model.family), m_channel(channel),
      m_numericsKey(
          concat(describeForEncodings(plan.numerics), " ", plan.recipe.tf32, plan.recipe.deterministic.value(), " ")),
      m_vaeKey(concat(model.family->cacheKey(Role::Autoencoder), encodingTileOf(plan.recipe), " ")),
      m_maxMemoryBytes(plan.memory.isTight() ? 16UL << 20U : 256UL << 20U) {
    m_cache.reserveSpace(reserveBytes);
}

Image EncodingCache::imageOf(const View& view) const {
    return prepareImage(*view.first, view.second, m_model.info().transparency);
}

Prompt EncodingCache::promptOf(const Caption& caption) const {
    Prompt prompt{caption.text};
    for (const View& view : caption.references)
        prompt.references.push_back(imageOf(view));
    return prompt;
}

std::string EncodingCache::keyOf(const View& view) const {
    const auto& [image, crop] = view;
    const std::array numbers{crop.left,        crop.top,          crop.kept.width,
                             crop.kept.height, crop.scaled.width, crop.scaled.height};
    const bool keepsAlpha = transparencyOf(*image, m_model.info().transparency) == Transparency::Kept;
    return Cache::keyOf(concat("latents ", decoderVersions(), m_numericsKey, m_vaeKey, image->info.hash,
                               join(numbers, " "), crop.mirrored ? " mirrored" : "", keepsAlpha ? " with alpha" : ""));
}

std::string EncodingCache::keyOf(const Caption& caption) {
    if (m_textEncoderKey.empty())
        m_textEncoderKey =
            concat(m_model.cacheKey(Role::TextEncoder), " ", static_cast<int>(m_plan.recipe.precision), " ");
    std::string references;
    for (const View& view : caption.references)
        references += keyOf(view);
    return Cache::keyOf(concat(references, "text ", m_numericsKey, m_textEncoderKey, caption.text));
}

NamedTensors EncodingCache::keepInMemory(const std::string& key, std::string_view bytes) {
    auto tensors = unpack<NamedTensors>(bytes);
    if (m_memoryBytes + bytes.size() <= m_maxMemoryBytes && m_memory.emplace(key, tensors).second)
        m_memoryBytes += bytes.size();
    return tensors;
}

std::optional<NamedTensors> EncodingCache::lookUp(const std::string& key) {
    if (const auto found = m_memory.find(key); found != m_memory.end())
        return found->second;
    const bool wasHeld = m_cache.holds(key);
    m_cache.hold(key);
    const std::optional<std::string> bytes = m_cache.read(key);
    m_heldBytes += bytes && !wasHeld ? bytes->size() : 0;
    return bytes ? std::optional(keepInMemory(key, *bytes)) : std::nullopt;
}

void EncodingCache::stopCaching(const std::optional<Error>& error) {
    m_cacheWorks = false;
    m_channel.notify(
        notices::CachingStopped{m_plan.recipe.memory.unloadEncoders.value_or(false), m_cache.limitBytes(), error});
}

// A live run's entries cannot be evicted, so it stops caching when it reaches the cap.
NamedTensors EncodingCache::insert(const std::string& key, const NamedTensors& tensors) {
    const std::string bytes = pack(tensors);
    if (m_cacheWorks && m_heldBytes + bytes.size() > m_cache.limitBytes())
        stopCaching(std::nullopt);
    try {
        if (m_cacheWorks && areFinite(tensors)) {
            m_cache.write(key, bytes);
            m_heldBytes += bytes.size();
        }
    } catch (const Error& error) {
        stopCaching(error);
    }
    return keepInMemory(key, bytes);
}

std::optional<at::Tensor> EncodingCache::cachedLatents(const View& view) {
    const std::optional<NamedTensors> found = lookUp(keyOf(view));
    return found ? std::optional(found->at("latents")) : std::nullopt;
}

std::optional<Conditioning> EncodingCache::cachedText(const Caption& caption) {
    return m_textEncoderKey.empty() ? std::nullopt : lookUp(keyOf(caption));
}

at::Tensor EncodingCache::latents(const View& view) {
    if (const std::optional<at::Tensor> stored = cachedLatents(view))
        return *stored;
    const NamedTensors encoded = encodeAlone(m_model, m_plan.recipe, imageOf(view));
    requireFinite(encoded, *view.first);
    return insert(keyOf(view), encoded).at("latents");
}

at::Tensor EncodingCache::mask(const View& view) {
    const auto& [image, crop] = view;
    if (image->maskHash.empty())
        return {};
    const std::string key =
        Cache::keyOf(concat("mask ", image->maskHash, image->maskFile ? " " : " alpha ", keyOf(view)));
    std::optional<NamedTensors> stored = lookUp(key);
    if (!stored) {
        const at::Tensor shares = at::tensor(prepareMask(*image, crop).rgb, at::kByte)
                                      .view({1, 1, crop.scaled.height, crop.scaled.width, 3})
                                      .select(4, 0) /
                                  255;
        stored = insert(key, {{"mask", at::avg_pool2d(shares, m_model.info().pixelsPerLatent)}});
    }
    return stored->at("mask").clamp_min(m_plan.recipe.loss.unmasked);
}

Conditioning EncodingCache::text(const Caption& caption) {
    const std::string key = keyOf(caption);
    const std::optional<NamedTensors> found = lookUp(key);
    return found ? *found : insert(key, encodeAlone(m_model, m_plan.recipe, promptOf(caption)));
}

Conditioning EncodingCache::prompt(const Prompt& prompt) {
    if (!prompt.isNegative && prompt.references.empty())
        return text({prompt.text});
    // Models that share a text encoder may encode a negative prompt differently, and a sample's references have no key.
    Conditioning uncached = encodePrompt(m_model, prompt, m_plan.recipe.precision);
    for (auto& [name, tensor] : uncached)
        tensor = tensor.cpu();
    return uncached;
}

template <class Item>
std::vector<Item> EncodingCache::missingOf(const std::vector<Item>& items, int64_t& found) {
    std::set<std::string> keys;
    std::vector<Item> missing;
    for (size_t index = 0; index < items.size(); ++index) {
        m_channel.reportProgress("Looking in the cache", static_cast<int64_t>(index), std::ssize(items));
        if (const auto [key, isNew] = keys.insert(keyOf(items[index])); isNew && lookUp(*key))
            ++found;
        else if (isNew)
            missing.push_back(items[index]);
    }
    return missing;
}

std::string EncodingCache::prepare(const std::vector<View>& views, const std::vector<Caption>& captions,
                                   WorkerGroup& workers) {
    int64_t found = 0;
    const std::vector<View> newViews = missingOf(views, found);
    const std::vector<Caption> newCaptions = missingOf(captions, found);
    std::atomic<bool> hasRoom = true; // Once false, the rest is encoded on demand during training.
    const auto store = [&](const std::string& key, const NamedTensors& tensors) {
        insert(key, tensors);
        hasRoom = m_cacheWorks || m_memoryBytes < m_maxMemoryBytes / 2;
    };
    std::vector<EncoderInput> waiting; // Buffered until there is one for each worker.
    const auto encodeBatched = [&](EncoderInput input, bool isLast) {
        waiting.push_back(std::move(input));
        return isLast || waiting.size() == workers.encoders()
                   ? workers.encode(m_model, m_plan.recipe, std::exchange(waiting, {}))
                   : std::vector<NamedTensors>();
    };
    int64_t crops = 0;
    mapInOrder(
        newViews.size(), [&](size_t index) { return hasRoom ? imageOf(newViews[index]) : Image(); },
        [&](size_t index, const Image& image) {
            m_channel.reportProgress("Encoding images", static_cast<int64_t>(index), std::ssize(newViews));
            if (!hasRoom)
                return;
            for (const NamedTensors& latents : encodeBatched(image, index + 1 == newViews.size())) {
                requireFinite(latents, *newViews[crops].first);
                store(keyOf(newViews[crops++]), latents);
            }
        });
    int64_t texts = 0;
    for (size_t index = 0; index < newCaptions.size() && hasRoom; ++index) {
        m_channel.reportProgress("Encoding captions", texts, std::ssize(newCaptions));
        for (const NamedTensors& text : encodeBatched(promptOf(newCaptions[index]), index + 1 == newCaptions.size()))
            store(keyOf(newCaptions[texts++]), text);
    }
    m_cache.trim();
    return concat("Encoded ", counted(crops, "latent"), " and ", counted(texts, "caption"),
                  workers.encoders() > 1 && crops + texts > 1 ? concat(" on ", workers.encoders(), " workers") : "",
                  "; ", found, " were cached already.");
}

} // namespace burnish
