#include "models/weights.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/machine.h"
#include "core/text.h"

namespace burnish {

WeightReader::WeightReader(std::string component, const fs::path& folder, at::Device device, OlderName olderName)
    : m_component(std::move(component)), m_files(folder), m_device(device), m_olderName(std::move(olderName)) {}

std::shared_ptr<LayerHandle> WeightReader::readLayer(const std::string& path, LayerKind kind, const Shape& shape,
                                                     Bias bias) {
    auto layer = std::make_shared<LayerHandle>();
    layer->name = concat(m_component, ".", path);
    layer->kind = kind;
    layer->weight = readTensor(path + ".weight", shape);
    if (bias == Bias::Present)
        layer->bias = readTensor(path + ".bias", {shape.front()});
    return m_layers[layer->name] = layer;
}

at::Tensor WeightReader::readAgain(const std::string& name) const {
    const std::string stored = storedName(name.substr(m_component.size() + 1));
    return m_files.holderOf(stored)->read(stored).to(at::kFloat);
}

std::string WeightReader::storedName(const std::string& name) const {
    return m_files.holderOf(name) == nullptr ? m_olderName(name) : name;
}

at::Tensor WeightReader::readTensor(const std::string& name, const Shape& shape) {
    const std::string remedy = "Check that config.json and the weights come from the same model.";
    const std::string stored = storedName(name);
    const SafetensorsFile* file = m_files.holderOf(stored);
    if (file == nullptr)
        throw badInput(concat(m_files.path(), " has no tensor `", name, "`."), remedy);

    const SafetensorsFile::Entry& entry = file->entries().at(stored);
    if (entry.shape != shape)
        throw badInput(concat(file->path(), ": `", stored, "` has the shape ", formatShape(entry.shape),
                              ", but the config calls for ", formatShape(shape), "."),
                       remedy);
    if (!at::isFloatingType(entry.type))
        throw badInput(concat(file->path(), ": `", stored, "` holds integers."),
                       "Use weights stored in fp32, fp16 or bf16.");

    const at::Tensor tensor = file->read(stored).to(at::kFloat);
    if (!std::isfinite(tensor.sum().item<double>()))
        throw badInput(concat(file->path(), ": `", stored, "` holds values that are not finite."),
                       "Download the model again, or choose another.");
    m_readNames.insert(stored);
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
    std::vector<std::string> unread = m_files.names();
    std::erase_if(
        unread, [&](const std::string& name) { return m_readNames.contains(name) || name.ends_with("position_ids"); });
    if (unread.empty())
        return "";
    return concat(m_files.path(), " holds ", counted(std::ssize(unread), "tensor"),
                  " that its config has no use for, such as `", unread.front(),
                  "`. Check that config.json belongs to it.");
}

Weights Weights::operator/(std::string_view child) const {
    Weights inner = *this;
    inner.m_path = concat(m_path, m_path.empty() ? "" : ".", child);
    return inner;
}

} // namespace burnish
