#include "models/weights.h"

#include "compute/random.h"
#include "core/error.h"
#include "core/hash.h"
#include "core/machine.h"
#include "core/seeds.h"
#include "core/text.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

// As PyTorch draws a layer's weight and transformers an embedding. Biases start at zero.
at::Tensor drawTensor(const std::string& name, LayerKind kind, const Shape& shape) {
    const uint64_t seed = Draw{.place = static_cast<int64_t>(hash64(name))}.bits(Purpose::WeightStart);
    if (name.ends_with(".bias"))
        return at::zeros(shape);
    if (kind == LayerKind::Norm)
        return at::ones(shape);
    if (kind == LayerKind::Embedding)
        return 0.02 * drawNormal(shape, seed);
    const int64_t inputs = c10::multiply_integers(shape) / shape.front();
    return drawUniform(shape, 1 / std::sqrt(static_cast<double>(inputs)), seed);
}

} // namespace

WeightReader::WeightReader(std::string component, std::optional<WeightFiles> files, at::Device device,
                           OlderName olderName)
    : m_component(std::move(component)), m_files(std::move(files)), m_device(device),
      m_olderName(std::move(olderName)) {}

WeightReader WeightReader::ofShapes(std::string component) {
    WeightReader reader(std::move(component), std::nullopt, at::kMeta);
    reader.m_shapesOnly = true;
    return reader;
}

std::shared_ptr<LayerHandle> WeightReader::readLayer(const std::string& path, LayerKind kind, const Shape& shape,
                                                     Bias bias) {
    auto layer = std::make_shared<LayerHandle>();
    layer->name = concat(m_component, ".", path);
    layer->kind = kind;
    layer->weight = takeTensor(path + ".weight", kind, shape);
    if (bias == Bias::Present)
        layer->bias = takeTensor(path + ".bias", kind, {shape.front()});
    return m_layers[layer->name] = layer;
}

at::Tensor WeightReader::readAgain(const std::string& name) const {
    if (!m_files) {
        const LayerHandle& layer = *m_layers.at(name.substr(0, name.rfind('.')));
        return drawTensor(name, layer.kind, layer.ownTensors().at(name).sizes().vec());
    }
    const std::string stored = storedName(*m_files, name.substr(m_component.size() + 1));
    return m_files->holderOf(stored)->read(stored).to(at::kFloat);
}

std::string WeightReader::storedName(const WeightFiles& files, const std::string& name) const {
    return files.holderOf(name) == nullptr ? m_olderName(name) : name;
}

at::Tensor WeightReader::readTensor(const WeightFiles& files, const std::string& name, const Shape& shape) {
    const std::string remedy = "Check that config.json and the weights come from the same model.";
    const std::string stored = storedName(files, name);
    const SafetensorsFile* file = files.holderOf(stored);
    if (file == nullptr)
        throw badInput(concat(files.path(), " has no tensor `", name, "`."), remedy);

    const SafetensorsFile::Entry& entry = file->entries().at(stored);
    if (entry.shape != shape)
        throw badInput(concat(file->path(), ": `", stored, "` has the shape ", formatShape(entry.shape),
                              ", but the config calls for ", formatShape(shape), "."),
                       remedy);
    if (!at::isFloatingType(entry.type))
        throw badInput(concat(file->path(), ": `", stored, "` holds integers."),
                       "Use weights stored in fp32, fp16 or bf16.");

    at::Tensor tensor = file->read(stored).to(at::kFloat);
    if (!std::isfinite(tensor.sum().item<double>()))
        throw badInput(concat(file->path(), ": `", stored, "` holds values that are not finite."),
                       "Download the model again, or choose another.");
    m_readNames.insert(stored);
    return tensor;
}

at::Tensor WeightReader::takeTensor(const std::string& name, LayerKind kind, const Shape& shape) {
    if (m_shapesOnly)
        return at::empty(shape, m_device);
    const at::Tensor tensor =
        m_files ? readTensor(*m_files, name, shape) : drawTensor(concat(m_component, ".", name), kind, shape);
    m_hashes[name] = Hasher().add(bytesOf(tensor)).hex();
    if (!m_device.is_cpu())
        releaseFreedMemory();
    return tensor.to(m_device);
}

std::string WeightReader::fingerprint() const {
    Hasher hasher;
    for (const auto& [name, hash] : m_hashes)
        hasher.add(name).add(hash);
    return hasher.hex();
}

std::string WeightReader::warning() const {
    if (!m_files)
        return "";
    std::vector<std::string> unread = m_files->names();
    std::erase_if(
        unread, [&](const std::string& name) { return m_readNames.contains(name) || name.ends_with("position_ids"); });
    if (unread.empty())
        return "";
    return concat(m_files->path(), " holds ", counted(std::ssize(unread), "tensor"),
                  " that its config has no use for, such as `", unread.front(),
                  "`. Check that config.json belongs to it.");
}

Weights Weights::operator/(std::string_view child) const {
    Weights inner = *this;
    inner.m_path = concat(m_path, m_path.empty() ? "" : ".", child);
    return inner;
}

} // namespace burnish
