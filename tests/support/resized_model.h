#pragma once

#include "support/support.h"

#include <fstream>
#include <nlohmann/json.hpp>

namespace burnish::testing {

// A tiny model of which one component has another size, and random weights.
class ResizedModel {
public:
    ResizedModel(const std::string& tiny, std::string component, const nlohmann::json& changes)
        : m_component(std::move(component)) {
        const fs::path file = m_scratch.copy(tinyModel(tiny), "model") / m_component / "config.json";
        nlohmann::json config = nlohmann::json::parse(contentOf(file));
        config.update(changes);
        std::ofstream(file) << config;
    }

    std::string setting() const {
        return "model=" + nlohmann::json{{"base", m_scratch / "model"}, {"random", {m_component}}}.dump();
    }

private:
    Scratch m_scratch;
    std::string m_component;
};

// Just too wide to be a miniature, so that it has Z-Image Turbo's preset.
struct WideTurbo : ResizedModel {
    WideTurbo()
        : ResizedModel("tiny-z-image", "transformer",
                       {{"dim", 528}, {"n_heads", 33}, {"n_kv_heads", 33}, {"n_layers", 1}}) {}
};

} // namespace burnish::testing
