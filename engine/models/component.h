#pragma once

#include "models/files/pipeline_loader.h"
#include "nn/weights.h"

namespace burnish {

// One component of a pipeline: a config, read at once, and a network that is loaded on its own.
class Component {
public:
    // `pipeline` must outlive it.
    Component(std::string name, const Pipeline& pipeline)
        : m_name(std::move(name)), m_part(&pipeline.parts.at(m_name)) {}
    virtual ~Component() = default;

    const std::string& name() const { return m_name; }
    const ConfigFile& file() const { return m_part->config; }
    LayerTable layers() const { return m_reader ? m_reader->layers() : LayerTable(); }
    LayerTable metaLayers() const { return metaReader().layers(); }
    WeightFiles randomWeights() const { return {file().path(), metaReader().randomTensors()}; }
    at::Tensor storedTensor(const std::string& name) const { return m_reader.value().readAgain(name); }
    std::string fingerprint() const { return m_reader ? m_reader->fingerprint() : ""; } // Empty until it is loaded.
    const std::optional<Notice>& warning() const { return m_warning; }
    std::string cacheKey() const;

    void load(at::Device device, const WeightPlacements& placements);
    void loadShapes();

private:
    WeightReader metaReader() const;
    virtual void traceLayers(const Weights& weights) const = 0;
    virtual void buildNetwork(const Weights& weights) = 0;

    std::string m_name;
    const Pipeline::Part* m_part;
    std::optional<WeightReader> m_reader;
    std::optional<Notice> m_warning;
};

template <class Network, class Config>
class NetworkComponent final : public Component {
public:
    using Component::Component;
    NetworkComponent(std::string name, const Pipeline& pipeline, Config config)
        : Component(std::move(name), pipeline), m_config(std::move(config)) {}

    const Config& config() const { return m_config; }

    bool isLoaded() const { return m_network.has_value(); }
    const Network& network() const {
        if (!m_network)
            throw std::logic_error(name() + " is used before it is loaded");
        return *m_network;
    }

private:
    void traceLayers(const Weights& weights) const override { const Network network(weights, m_config); }
    void buildNetwork(const Weights& weights) override { m_network.emplace(weights, m_config); }

    Config m_config{file()};
    std::optional<Network> m_network;
};

} // namespace burnish
