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
        throw badInput(subject + " holds integers.", "Use weights stored in fp32, fp16 or bf16.");

    at::Tensor tensor = stored.read().to(at::kFloat);
    if (!std::isfinite(tensor.sum().item<double>()))
        throw badInput(
            subject + " holds values that are not finite.",
            "Download the model again, or replace that component with a sound one, as with `model.text_encoder`.");
    return tensor;
}

} // namespace

LazyTensors drawWeights(const LayerTable& layers) {
    LazyTensors tensors;
    for (const auto& [layerName, layer] : layers)
        for (const auto& [name, tensor] : layer->ownTensors())
            tensors[name] = {
                at::kFloat, tensor.sizes().vec(), {}, [name = name, kind = layer->kind, shape = tensor.sizes().vec()] {
                    return drawTensor(name, kind, shape);
                }};
    return tensors;
}

WeightReader::WeightReader(std::string component, std::optional<WeightFiles> files, at::Device device)
    : m_component(std::move(component)), m_files(std::move(files)), m_device(device) {}

WeightReader WeightReader::ofShapes(std::string component) {
    return {std::move(component), std::nullopt, at::kMeta};
}

std::shared_ptr<LayerHandle> WeightReader::readLayer(const std::string& path, LayerKind kind, const Shape& shape,
                                                     Bias bias) {
    auto layer = std::make_shared<LayerHandle>();
    layer->name = concat(m_component, ".", path);
    layer->kind = kind;
    layer->weight = takeTensor(path + ".weight", shape);
    if (bias == Bias::Present)
        layer->bias = takeTensor(path + ".bias", {shape.front()});
    return m_layers[layer->name] = layer;
}

at::Tensor WeightReader::readAgain(const std::string& name) const {
    return m_files.value().tensors.at(name.substr(m_component.size() + 1)).read().to(at::kFloat);
}

at::Tensor WeightReader::takeTensor(const std::string& name, const Shape& shape) {
    if (!m_files)
        return at::empty(shape, m_device);
    const at::Tensor tensor = readChecked(*m_files, name, shape);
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
    std::vector<std::string> unread;
    for (const auto& [name, tensor] : m_files->tensors)
        if (!m_hashes.contains(name))
            unread.push_back(name);
    if (unread.empty())
        return "";
    return concat(m_files->path, " holds ", counted(std::ssize(unread), "tensor"),
                  " that its config has no use for, such as `", unread.front(),
                  "`. Check that the config belongs to it.");
}

Weights Weights::operator/(std::string_view child) const {
    Weights inner = *this;
    inner.m_path = concat(m_path, m_path.empty() ? "" : ".", child);
    return inner;
}

} // namespace burnish
