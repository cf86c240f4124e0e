#include "nn/weights.h"

#include "compute/random.h"
#include "core/hash.h"
#include "core/rng_key.h"
#include "core/text.h"
#include "formats/stored_tensor.h"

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

LazyTensor checkedTensor(const std::shared_ptr<StoredWeight>& stored) {
    const LazyTensor& inFile = stored->inFile();
    if (inFile.packed)
        return unpacking({inFile.packed->packing, [stored] { return stored->readPacked(); }}, inFile.shape,
                         inFile.file);
    return {StoredWeight::typeToKeep(inFile.type), inFile.shape, inFile.file, [stored] { return stored->read(); }};
}

} // namespace

WeightReader::WeightReader(std::string component, WeightFiles files, at::Device device, Place place)
    : m_component(std::move(component)), m_files(std::move(files)), m_readsValues(true), m_device(device),
      m_place(place) {}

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
    if (kind == LayerKind::Norm) {
        layer->weight = {readConstant(name, shape)};
    } else if (m_readsValues) {
        layer->stored = checkedTensor(open(name, shape));
    } else {
        layer->stored = {readTensor(name, shape).scalar_type(), shape};
        if (m_files && m_files->tensors.contains(name))
            layer->stored->packed = m_files->tensors.at(name).packed;
    }
    if (bias == Bias::Present)
        layer->bias = readConstant(path + ".bias", {shape.front()});
    layer->setPlacement({m_place});
    if (m_readsValues && m_device.is_meta())
        m_stored.at(name)->readOnce();
    return m_layers[layer->name] = layer;
}

at::Tensor WeightReader::readConstant(const std::string& name, const Shape& shape) {
    m_constants[name] = shape;
    return readTensor(name, shape).to(m_device, at::kFloat);
}

LazyTensors WeightReader::randomTensors() const {
    LazyTensors tensors;
    const auto add = [&](const std::string& name, LayerKind kind, const Shape& shape) {
        tensors.try_emplace(pathOf(name),
                            LazyTensor{at::kFloat, shape, {}, [=] { return randomTensor(name, kind, shape); }});
    };
    for (const auto& [layerName, layer] : m_layers)
        for (const auto& [name, tensor] : layer->ownTensors())
            add(name, layer->kind, tensor.sizes().vec());
    for (const auto& [path, shape] : m_constants) // Those of norms and biases have been added above.
        add(concat(m_component, ".", path), LayerKind::Embedding, shape);
    return tensors;
}

at::Tensor WeightReader::readAgain(const std::string& name) const {
    const LazyTensor& stored = m_files.value().tensors.at(name.substr(m_component.size() + 1));
    return stored.packed ? stored.as(at::kFloat).read() : stored.read().to(at::kFloat);
}

const std::shared_ptr<StoredWeight>& WeightReader::open(const std::string& name, const Shape& shape) {
    return m_stored[name] = std::make_shared<StoredWeight>(m_files.value(), name, shape);
}

at::Tensor WeightReader::readTensor(const std::string& name, const Shape& shape) {
    if (m_readsValues)
        return open(name, shape)->read();
    const bool isStored = m_files && m_files->tensors.contains(name);
    if (const LazyTensor* tensor = isStored ? &m_files->tensors.at(name) : nullptr;
        isStored && !tensor->unsupportedType.empty())
        throw unsupportedType(tensor->file, name, tensor->unsupportedType);
    return at::empty(shape, at::device(at::kMeta).dtype(
                                isStored ? StoredWeight::typeToKeep(m_files->tensors.at(name).type) : at::kFloat));
}

void WeightReader::requireFinite() const {
    for (const auto& [name, stored] : m_stored)
        if (stored->wasRead())
            stored->hash();
}

std::string WeightReader::fingerprint() const {
    if (!m_readsValues)
        return "";
    for (const auto& [name, stored] : m_stored)
        stored->readOnce();
    Hasher hasher;
    for (const auto& [name, stored] : m_stored)
        hasher.add(name).add(stored->hash());
    return hasher.hex();
}

std::optional<Notice> WeightReader::warning() const {
    if (!m_files)
        return std::nullopt;
    std::vector<std::string> unread;
    for (const std::string& name : m_files->tensors | std::views::keys) {
        const auto holdsIt = [&](const std::string& path) { return concat(name, ".").starts_with(path + "."); };
        if (!m_stored.contains(name) && std::ranges::none_of(m_ignored, holdsIt))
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
