#pragma once

#include "recipe/family_spec.h"

// The models that a user may choose from. Nothing here uses the network.
namespace burnish {

// What training would run on.
struct Hardware {
    bool hasGpu = false;
    uint64_t memoryBytes = 0; // Total VRAM, or free RAM without a GPU.
};

enum class Fit : std::uint8_t { Unknown, Recommended, Fits, SlowOnCpu, TooLarge };

struct ModelCatalogue {
    std::vector<CatalogueModel> present;   // The starter, Hugging Face's cache, and the folders of ComfyUI and A1111.
    std::vector<CatalogueModel> suggested; // Well-known ones that are not present.
    Hardware hardware;
};

// For a GPU the newest come first, and otherwise the smallest.
std::vector<CatalogueModel> wellKnownModels(const Hardware& hardware);
ModelCatalogue readModelCatalogue(const fs::path& comfyFolder = {});
Fit fitOf(const CatalogueModel& model, const Hardware& hardware);
// By the hub's id, such as "apache-2.0". An unknown id is its own name. A family's own licence is also known by the
// repositories that its models are published in.
Licence licenceOf(const std::string& hubId, const std::string& repository = "");

} // namespace burnish
