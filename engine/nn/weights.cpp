#include "nn/weights.h"

#include "compute/random.h"
#include "core/error.h"
#include "core/hash.h"
#include "core/os_resources.h"
#include "core/rng_key.h"
#include "core/text.h"

#include <ATen/ATen.h>
#include <ranges>

namespace burnish {
namespace {

// As PyTorch initialises a layer's weight, and transformers an embedding. Biases start at zero.
at::Tensor randomTensor(const std::string& name, LayerKind kind, const Shape& shape) {
    const uint64_t seed = RngKey{.index = static_cast<int64_t>(hash64(name))}.bits(Purpose::WeightInit);
    if (name.ends_with(".bias"))
        return at::zeros(shape);
    if (kind == LayerKind::Norm)
        return at::ones(shape);
    if (kind == LayerKind::Embedding)
        return 0.02 * randomNormal(shape, seed);
    const int64_t inputs = c10::multiply_integers(shape) / shape.front();
    return randomUniform(shape, 1 / std::sqrt(static_cast<double>(inputs)), seed);
}

at::ScalarType typeToKeep(at::ScalarType stored) {
    return stored == at::kHalf || stored == at::kBFloat16 ? stored : at::kFloat;
}

at::Tensor readChecked(const WeightFiles& files, const std::string& name, const Shape& shape) {
    const std::string remedy = "Check that the config and the weights come from the same model.";
    const auto found = files.tensors.find(name);
    if (found == files.tensors.end())
        throw badInput(concat(files.path, " has no tensor `", name, "`."), remedy);
    const LazyTensor& stored = found->second;
    const std::string subject = concat(stored.file, ": `", name, "`");
    if (stored.shape != shape)
        throw badInput(concat(subject, " has the shape ", formatShape(stored.shape), ", but the config calls for ",
                              formatShape(shape), "."),
                       remedy);
    if (!at::isFloatingType(stored.type))
        throw badInput(subject + " holds integers.", "Use weights stored in fp32, fp16, bf16 or fp8.");

    return stored.read().to(typeToKeep(stored.type));
}

void requireFinite(const at::Tensor& tensor, const fs::path& file, const std::string& name) {
    if (!std::isfinite(tensor.sum().item<double>()))
        throw badInput(
            concat(file, ": `", name, "` holds values that are not finite."),
            "Download the model again, or replace that component with a sound one, as with `model.text_encoder`.");
}

// The file is held open, so only writing into it can change what is read.
LazyTensor verifiedOnReread(const LazyTensor& stored, const at::Tensor& first) {
    const auto read = [stored, type = first.scalar_type(), hash = hash64(bytesOf(first))] {
        at::Tensor again = stored.read().to(type);
        if (hash64(bytesOf(again)) != hash)
            throw badInput(concat(stored.file, " has changed since it was loaded."), "Put it back, then resume.");
        return again;
    };
    return {first.scalar_type(), stored.shape, stored.file, read};
}

} // namespace

LazyTensors randomWeights(const LayerTable& layers) {
    LazyTensors tensors;
    for (const auto& [layerName, layer] : layers)
        for (const auto& [name, tensor] : layer->ownTensors())
            tensors[name] = {
                at::kFloat, tensor.sizes().vec(), {}, [name = name, kind = layer->kind, shape = tensor.sizes().vec()] {
                    return randomTensor(name, kind, shape);
                }};
    return tensors;
}

WeightReader::WeightReader(std::string component, WeightFiles files, at::Device device, WeightPlacements placements)
    : m_component(std::move(component)), m_files(std::move(files)), m_readsValues(true), m_device(device),
      m_placements(std::move(placements)) {}

WeightReader WeightReader::ofShapes(std::string component, std::optional<WeightFiles> files) {
    WeightReader reader(std::move(component));
    reader.m_files = std::move(files);
    return reader;
}

std::shared_ptr<LayerHandle> WeightReader::readLayer(const std::string& path, const std::string& blockPath,
                                                     LayerKind kind, const Shape& shape, Bias bias) {
    auto layer = std::make_shared<LayerHandle>();
    layer->name = concat(m_component, ".", path);
    layer->kind = kind;
    layer->block = blockPath.empty() ? "" : concat(m_component, ".", blockPath);
    layer->device = m_device;
    const std::string name = path + ".weight";
    const at::Tensor weight = readTensor(name, shape);
    if (kind == LayerKind::Norm) {
        layer->weight = {weight.to(m_device, at::kFloat)};
    } else {
        layer->stored = m_readsValues ? verifiedOnReread(m_files->tensors.at(name), weight)
                                      : LazyTensor{weight.scalar_type(), shape};
        layer->setPlacement(placementOf(m_placements, layer->name), weight);
    }
    if (bias == Bias::Present)
        layer->bias = readTensor(path + ".bias", {shape.front()}).to(m_device, at::kFloat);
    return m_layers[layer->name] = layer;
}

at::Tensor WeightReader::readConstant(const std::string& name, const Shape& shape) {
    return readTensor(name, shape).to(m_device, at::kFloat);
}

at::Tensor WeightReader::readAgain(const std::string& name) const {
    return m_files.value().tensors.at(name.substr(m_component.size() + 1)).read().to(at::kFloat);
}

at::Tensor WeightReader::readTensor(const std::string& name, const Shape& shape) {
    if (!m_readsValues) {
        const bool isStored = m_files && m_files->tensors.contains(name);
        return at::empty(
            shape, at::device(at::kMeta).dtype(isStored ? typeToKeep(m_files->tensors.at(name).type) : at::kFloat));
    }
    at::Tensor tensor = readChecked(*m_files, name, shape);
    constexpr int64_t chunkValues = 32768; // In fp32 these stay in the cache, unlike a whole copy.
    Hasher hasher;
    for (const at::Tensor& chunk : tensor.flatten().split(chunkValues)) {
        const at::Tensor widened = chunk.to(at::kFloat);
        requireFinite(widened, m_files->tensors.at(name).file, name);
        hasher.add(bytesOf(widened));
    }
    m_hashes[name] = hasher.hex();
    if (!m_device.is_cpu())
        releaseFreedMemory();
    return tensor;
}

std::string WeightReader::fingerprint() const {
    Hasher hasher;
    for (const auto& [name, hash] : m_hashes)
        hasher.add(name).add(hash);
    return hasher.hex();
}

std::optional<Notice> WeightReader::warning() const {
    if (!m_files)
        return std::nullopt;
    std::vector<std::string> unread;
    for (const std::string& name : m_files->tensors | std::views::keys) {
        const auto holdsIt = [&](const std::string& path) { return concat(name, ".").starts_with(path + "."); };
        if (!m_hashes.contains(name) && std::ranges::none_of(m_ignored, holdsIt))
            unread.push_back(name);
    }
    if (unread.empty())
        return std::nullopt;
    return notices::TensorsUnused{
        .file = m_files->path, .count = std::ssize(unread), .first = unread.front(), .isOfBase = true};
}

Weights Weights::asBlock() const {
    Weights block = *this;
    block.m_blockPath = m_path;
    return block;
}

Weights Weights::operator/(std::string_view child) const {
    Weights inner = *this;
    inner.m_path = concat(m_path, m_path.empty() ? "" : ".", child);
    return inner;
}

} // namespace burnish
