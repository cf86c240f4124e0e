#include "train/encodings.h"

#include "compute/pixels.h"
#include "compute/precision.h"
#include "core/packing.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/picture_file.h"
#include "data/variants.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <atomic>

namespace burnish {
namespace {

constexpr uint64_t maxMemoryBytes = 256UL << 20U;

std::string pack(const NamedTensors& tensors) {
    Packer packer;
    for (const auto& [name, tensor] : tensors) {
        packer.add(name).add(tensor.scalar_type()).add(tensor.dim());
        for (const int64_t size : tensor.sizes())
            packer.add(size);
        packer.add(bytesOf(tensor.cpu().contiguous()));
    }
    return packer.bytes();
}

NamedTensors unpack(std::string_view bytes) {
    NamedTensors tensors;
    for (Unpacker packed(bytes); !packed.isDone();) {
        at::Tensor& tensor = tensors[std::string(packed.takeText())];
        const auto type = packed.take<at::ScalarType>();
        Shape shape(packed.take<int64_t>());
        for (int64_t& size : shape)
            size = packed.take<int64_t>();
        tensor = at::empty(shape, type);
        std::ranges::copy(packed.takeText(), static_cast<char*>(tensor.data_ptr()));
    }
    return tensors;
}

bool areFinite(const NamedTensors& tensors) {
    return std::ranges::all_of(
        tensors, [](const NamedTensors::value_type& each) { return each.second.isfinite().all().item<bool>(); });
}

} // namespace

Encodings::Encodings(const PreparedRun& run, uint64_t reserveBytes, Channel& channel)
    : m_run(run), m_channel(channel),
      m_arithmetic(concat(run.arithmetic.device, " ", run.arithmetic.processorFeatures, " ", run.arithmetic.libTorch,
                          " ", run.arithmetic.threads, " ")),
      m_autoencoderState(run.model->presentState(Role::Autoencoder)) {
    m_cache.leaveFree(reserveBytes);
}

std::string Encodings::keyOf(const View& view) const {
    const auto& [picture, crop] = view;
    const std::array numbers{crop.left,        crop.top,          crop.kept.width,
                             crop.kept.height, crop.scaled.width, crop.scaled.height};
    return Cache::keyOf(concat("latents ", decoderVersions(), m_arithmetic, m_autoencoderState, picture->facts.hash,
                               join(numbers, " "), crop.mirrored ? " mirrored" : ""));
}

std::string Encodings::keyOf(const std::string& caption) {
    if (m_textState.empty())
        m_textState =
            concat(m_run.model->presentState(Role::TextEncoder), " ", static_cast<int>(m_run.recipe.precision), " ");
    return Cache::keyOf(concat("text ", m_arithmetic, m_textState, caption));
}

NamedTensors Encodings::encode(const Picture& picture, const DataFile& file) {
    if (!m_autoencoderLoaded) {
        m_run.model->load(Role::Autoencoder);
        if (m_run.model->presentState(Role::Autoencoder) != m_autoencoderState)
            throw badInput(concat("The VAE of ", m_run.recipe.model.base, " has changed since the run began."),
                           "Put it back, then resume.");
        m_autoencoderLoaded = true;
    }
    const at::NoGradGuard noGradients;
    NamedTensors encoded{
        {"latents", m_run.model->encodePictures(toPixels(picture).unsqueeze(0).to(m_run.model->device()))}};
    if (!areFinite(encoded))
        throw badInput(concat("The VAE turns ", file.path, " into values that are not finite."),
                       "Give a sound VAE with `model.vae`, or leave that picture out.");
    return encoded;
}

NamedTensors Encodings::encode(const std::string& caption) const {
    const at::NoGradGuard noGradients;
    const Autocast autocast(m_run.model->device(), m_run.recipe.precision);
    return m_run.model->encodeText({caption});
}

NamedTensors Encodings::remember(const std::string& key, std::string_view bytes) {
    NamedTensors tensors = unpack(bytes);
    if (m_memoryBytes + bytes.size() <= maxMemoryBytes && m_memory.emplace(key, tensors).second)
        m_memoryBytes += bytes.size();
    return tensors;
}

std::optional<NamedTensors> Encodings::recall(const std::string& key) {
    if (const auto found = m_memory.find(key); found != m_memory.end())
        return found->second;
    const bool wasHeld = m_cache.holds(key);
    m_cache.hold(key);
    const std::optional<std::string> bytes = m_cache.read(key);
    m_heldBytes += bytes && !wasHeld ? bytes->size() : 0;
    return bytes ? std::optional(remember(key, *bytes)) : std::nullopt;
}

void Encodings::stopCaching(const std::string& notice) {
    m_cacheWorks = false;
    m_channel.post(NoticeGiven{"The run goes on without caching more, and may be slower. " + notice});
}

// A live run's entries cannot be evicted, so it stays within the cap by making no more.
NamedTensors Encodings::keep(const std::string& key, const NamedTensors& tensors) {
    const std::string bytes = pack(tensors);
    if (m_cacheWorks && m_heldBytes + bytes.size() > m_cache.limitBytes())
        stopCaching(concat("It has filled the cache's cap of ", formatBytes(m_cache.limitBytes()),
                           ", which BURNISH_CACHE_GIB can raise."));
    try {
        if (m_cacheWorks && areFinite(tensors)) {
            m_cache.write(key, bytes);
            m_heldBytes += bytes.size();
        }
    } catch (const Error& error) {
        stopCaching(error.problem() + " BURNISH_CACHE can name another folder for it.");
    }
    return remember(key, bytes);
}

at::Tensor Encodings::latents(const View& view) {
    const std::string key = keyOf(view);
    const std::optional<NamedTensors> found = recall(key);
    return (found ? *found : keep(key, encode(preparePicture(*view.first, view.second), view.first->file)))
        .at("latents");
}

Conditioning Encodings::text(const std::string& caption) {
    const std::string key = keyOf(caption);
    const std::optional<NamedTensors> found = recall(key);
    return found ? *found : keep(key, encode(caption));
}

template <class Item>
std::vector<Item> Encodings::missingOf(const std::vector<Item>& items, int64_t& found) {
    std::set<std::string> keys;
    std::vector<Item> missing;
    for (size_t index = 0; index < items.size(); ++index) {
        m_channel.reach("Looking in the cache", static_cast<int64_t>(index), std::ssize(items));
        if (const auto [key, isNew] = keys.insert(keyOf(items[index])); isNew && recall(*key))
            ++found;
        else if (isNew)
            missing.push_back(items[index]);
    }
    return missing;
}

std::string Encodings::prepare(const std::vector<View>& views, const std::vector<std::string>& captions) {
    int64_t found = 0;
    const std::vector<View> newViews = missingOf(views, found);
    const std::vector<std::string> newCaptions = missingOf(captions, found);
    std::atomic<bool> hasRoom = true; // Without it, the rest is encoded in the steps that draw it.
    const auto store = [&](const std::string& key, const NamedTensors& tensors) {
        keep(key, tensors);
        hasRoom = m_cacheWorks || m_memoryBytes < maxMemoryBytes / 2;
    };
    int64_t crops = 0;
    mapInOrder(
        newViews.size(),
        [&](size_t index) {
            return hasRoom ? preparePicture(*newViews[index].first, newViews[index].second) : Picture();
        },
        [&](size_t index, const Picture& picture) {
            m_channel.reach("Encoding pictures", static_cast<int64_t>(index), std::ssize(newViews));
            if (hasRoom)
                store(keyOf(newViews[crops++]), encode(picture, newViews[index].first->file));
        });
    int64_t texts = 0;
    for (; texts < std::ssize(newCaptions) && hasRoom; ++texts) {
        m_channel.reach("Encoding captions", texts, std::ssize(newCaptions));
        store(keyOf(newCaptions[texts]), encode(newCaptions[texts]));
    }
    m_cache.trim();
    return concat("Encoded ", counted(crops, "crop"), " and ", counted(texts, "caption"), "; ", found,
                  " came from the cache.");
}

void Encodings::unloadAutoencoder() {
    m_run.model->unload(Role::Autoencoder);
    m_autoencoderLoaded = false;
}

} // namespace burnish
