#pragma once

#include "formats/weight_files.h"
#include "models/layer_handle.h"

#include <functional>
#include <set>

namespace burnish {

enum class Bias : std::uint8_t { Present, Absent };

// Reads one component's tensors while its network is built, and keeps the table of its layers.
class WeightReader {
public:
    // Gives the name that a tensor has in files from older libraries.
    using OlderName = std::function<std::string(const std::string&)>;

    // Without files, the weights are drawn at random. Their names alone decide them, so they are a base like any other.
    WeightReader(std::string component, std::optional<WeightFiles> files, at::Device device,
                 OlderName olderName = std::identity());

    // Gives the layers their shapes, and neither reads nor draws a value.
    static WeightReader ofShapes(std::string component);

    std::shared_ptr<LayerHandle> readLayer(const std::string& path, LayerKind kind, const Shape& shape, Bias bias);

    // A tensor of a layer that has been read, by its whole name. It stays on the host.
    at::Tensor readAgain(const std::string& name) const;

    const LayerTable& layers() const { return m_layers; }
    // A hash of the names and values read, whatever the files' precision, sharding or spelling.
    std::string fingerprint() const;
    // Empty unless the files hold tensors that the network did not ask for.
    std::string warning() const;

private:
    std::string storedName(const WeightFiles& files, const std::string& name) const;
    at::Tensor readTensor(const WeightFiles& files, const std::string& name, const Shape& shape);
    at::Tensor takeTensor(const std::string& name, LayerKind kind, const Shape& shape);

    std::string m_component;
    std::optional<WeightFiles> m_files;
    at::Device m_device;
    OlderName m_olderName;
    bool m_shapesOnly = false;
    LayerTable m_layers;
    std::map<std::string, std::string> m_hashes;
    std::set<std::string> m_readNames; // As the files spell them.
};

// A place in the tree of a component's weights. A block's children are `weights / "child"`.
class Weights {
public:
    explicit Weights(WeightReader& reader) : m_reader(&reader) {}

    Weights operator/(std::string_view child) const;
    Weights operator/(size_t index) const { return *this / std::to_string(index); }

    std::shared_ptr<LayerHandle> layer(LayerKind kind, const Shape& shape, Bias bias = Bias::Present) const {
        return m_reader->readLayer(m_path, kind, shape, bias);
    }

private:
    WeightReader* m_reader;
    std::string m_path;
};

} // namespace burnish
