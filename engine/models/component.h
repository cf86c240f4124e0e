#pragma once

#include "core/hash.h"
#include "formats/config_file.h"
#include "models/family.h"
#include "models/weights.h"

namespace burnish {

// One folder of a pipeline: a config, read at once, and a network that is loaded and unloaded on its own.
class Component {
public:
    // `replacement`, unless empty, is another component's folder or another pipeline to take it from.
    Component(std::string name, const fs::path& pipeline, const fs::path& replacement)
        : m_name(std::move(name)), m_folder(folderOf(m_name, pipeline, replacement)), m_file(m_folder / "config.json") {
    }
    virtual ~Component() = default;

    const std::string& name() const { return m_name; }
    const ConfigFile& file() const { return m_file; }
    LayerTable layers() const { return m_reader ? m_reader->layers() : LayerTable(); }
    at::Tensor storedTensor(const std::string& name) const { return m_reader.value().readAgain(name); }
    const std::string& fingerprint() const { return m_fingerprint; } // Empty until the first load.
    const std::string& warning() const { return m_warning; }

    std::string presentState() const;
    void useRandomWeights() { m_isRandom = true; }

    virtual void load(at::Device device) = 0;
    virtual void unload() = 0;

protected:
    std::string m_name;
    fs::path m_folder;
    ConfigFile m_file;
    std::string m_configHash = hashOfFile(m_file.path());
    std::optional<WeightReader> m_reader;
    std::string m_fingerprint;
    std::string m_warning;
    bool m_isRandom = false;

private:
    static fs::path folderOf(const std::string& name, const fs::path& pipeline, const fs::path& replacement) {
        if (replacement.empty())
            return pipeline / name;
        return isFolder(replacement / name) ? replacement / name : replacement;
    }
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

    LayerTable outline() const {
        WeightReader reader = WeightReader::ofShapes(m_name);
        const Network network{Weights(reader), m_config};
        return reader.layers();
    }

    void load(at::Device device) override {
        WeightReader& reader = m_reader.emplace(
            m_name, m_isRandom ? std::nullopt : std::optional(WeightFiles(m_folder)), device, Network::olderName);
        m_network.emplace(Weights(reader), m_config);

        m_fingerprint = reader.fingerprint();
        m_warning = reader.warning();
    }

    void unload() override {
        m_network.reset();
        m_reader.reset();
    }

private:
    Config m_config{m_file};
    std::optional<Network> m_network;
};

} // namespace burnish
