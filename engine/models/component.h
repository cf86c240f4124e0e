#pragma once

#include "formats/config_file.h"
#include "models/family.h"
#include "models/weights.h"

namespace burnish {

// One folder of a pipeline: a config, read at once, and a network that is loaded and unloaded on its own.
class Component {
public:
    // `replacement`, unless empty, is another component's folder or another pipeline to take it from.
    Component(std::string name, const fs::path& pipeline, const fs::path& replacement)
        : m_name(std::move(name)), m_folder(replacement.empty()              ? pipeline / m_name
                                            : isFolder(replacement / m_name) ? replacement / m_name
                                                                             : replacement),
          m_file(m_folder / "config.json") {}
    virtual ~Component() = default;

    const std::string& name() const { return m_name; }
    const ConfigFile& file() const { return m_file; }
    const LayerTable& layers() const { return m_layers; }
    const std::string& fingerprint() const { return m_fingerprint; } // Empty until the first load.

    virtual void load(at::Device device) = 0;
    virtual void unload() = 0;

protected:
    std::string m_name;
    fs::path m_folder;
    ConfigFile m_file;
    LayerTable m_layers;
    std::string m_fingerprint;
};

template <class Network, class Config>
class NetworkComponent final : public Component {
public:
    using Component::Component;

    const Config& config() const { return m_config; }

    const Network& network() const {
        if (!m_network)
            throw std::logic_error(m_name + " is used before it is loaded");
        return *m_network;
    }

    void load(at::Device device) override {
        WeightReader::OlderName olderName;
        if constexpr (requires { Network::olderName; })
            olderName = Network::olderName;
        WeightReader reader(m_name, m_folder, device, olderName);
        m_network.emplace(Weights(reader), m_config);
        m_layers = reader.layers();
        m_fingerprint = reader.fingerprint();
    }

    void unload() override {
        m_network.reset();
        m_layers.clear();
    }

private:
    Config m_config{m_file};
    std::optional<Network> m_network;
};

} // namespace burnish
