#pragma once

#include "core/notice.h"
#include "nn/layer_handle.h"
#include "nn/stored_weight.h"

namespace burnish {

enum class Bias : std::uint8_t { Present, Absent };

// Reads one component's tensors while its network is built, and keeps the table of its layers.
class WeightReader {
public:
    // Each layer's weight starts at `place`.
    WeightReader(std::string component, WeightFiles files, at::Device device, Place place = Place::Device);

    // Gives the layers their shapes, and reads no value. The files, if any, give their types.
    static WeightReader ofShapes(std::string component, std::optional<WeightFiles> files = {});

    std::shared_ptr<LayerHandle> readLayer(const std::string& path, const std::string& blockPath, LayerKind kind,
                                           const Shape& shape, Bias bias);

    at::Tensor readConstant(const std::string& name, const Shape& shape);
    void ignore(const std::string& path) { m_ignored.push_back(path); }

    // A tensor of a layer that has been read, by its whole name. It stays on the host.
    at::Tensor readAgain(const std::string& name) const;

    const LayerTable& layers() const { return m_layers; }
    // Random values for every tensor that has been asked for, under the names that files give them. Each is seeded by
    // its name, so they are reproducible as a base model.
    LazyTensors randomTensors() const;
    // A hash of the names and values read, whatever the files' precision, sharding or spelling. It reads any weight
    // that has stayed in its file so far, and is empty for a reader of shapes.
    std::string fingerprint() const;
    // Of all that has been read.
    void requireFinite() const;
    // Empty unless the files hold tensors that the network did not ask for.
    std::optional<Notice> warning() const;

private:
    explicit WeightReader(std::string component) : m_component(std::move(component)) {}

    const std::shared_ptr<StoredWeight>& open(const std::string& name, const Shape& shape);
    at::Tensor readTensor(const std::string& name, const Shape& shape);

    std::string m_component;
    std::optional<WeightFiles> m_files;
    bool m_readsValues = false;
    at::Device m_device = at::kMeta;
    Place m_place = Place::Device;
    LayerTable m_layers;
    std::map<std::string, Shape> m_constants;
    std::map<std::string, std::shared_ptr<StoredWeight>> m_stored;
    std::vector<std::string> m_ignored;
};

// A path in a component's module tree. A block's children are `weights / "child"`.
class Weights {
public:
    explicit Weights(WeightReader& reader) : m_reader(&reader) {}

    Weights operator/(std::string_view child) const;
    Weights operator/(size_t index) const { return *this / std::to_string(index); }
    // The layers under here make a block, which block swap moves as one.
    Weights asBlock() const;

    std::shared_ptr<LayerHandle> layer(LayerKind kind, const Shape& shape, Bias bias = Bias::Present) const {
        return m_reader->readLayer(m_path, m_blockPath, kind, shape, bias);
    }
    // A tensor that belongs to no layer and is never trained, in fp32 on the device.
    at::Tensor constant(const Shape& shape) const { return m_reader->readConstant(m_path, shape); }
    // The tensors here are unused, and cause no warning.
    void ignore() const { m_reader->ignore(m_path); }

private:
    WeightReader* m_reader;
    std::string m_path;
    std::string m_blockPath;
};

} // namespace burnish
