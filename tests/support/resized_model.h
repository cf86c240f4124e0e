#pragma once

#include "support/support.h"

#include <fstream>
#include <nlohmann/json.hpp>

namespace burnish::testing {

// A tiny model whose denoiser has another size, and random weights.
class ResizedModel {
public:
    ResizedModel(const std::string& tiny, std::string denoiser, const nlohmann::json& changes)
        : m_denoiser(std::move(denoiser)) {
        const fs::path file = m_scratch.copy(tinyModel(tiny), "model") / m_denoiser / "config.json";
        nlohmann::json config = nlohmann::json::parse(contentOf(file));
        config.update(changes);
        std::ofstream(file) << config;
    }

    std::string setting() const {
        return "model=" + nlohmann::json{{"base", m_scratch / "model"}, {"random", {m_denoiser}}}.dump();
    }

private:
    Scratch m_scratch;
    std::string m_denoiser;
};

} // namespace burnish::testing
