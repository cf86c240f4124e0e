#pragma once

#include "hub/model_catalogue.h"

// The models that a user may caption with. Nothing here uses the network.
namespace burnish {

inline constexpr const char* smolVlmId = "HuggingFaceTB/SmolVLM-500M-Instruct";
inline constexpr const char* taggerId = "SmilingWolf/wd-vit-tagger-v3";
inline constexpr uint64_t captionWorkingBytes = 2UL << 30U; // Beside the weights, for one image at a time.

enum class CaptionModelKind : std::uint8_t { Qwen3Vl, SmolVlm, Tagger };

struct CaptionModel {
    std::string source; // A hub id, or a path.
    std::string name;
    CaptionModelKind kind = CaptionModelKind::Qwen3Vl;
    uint64_t bytes = 0;
    std::string licence; // Empty if unknown.
    bool isPresent = false;

    bool suits(const Hardware& hardware) const;
};

// The default for this hardware comes first: Qwen3-VL where it fits a GPU, and else SmolVLM. Of either, one that is on
// this machine is preferred, such as one of the user's `encoders`.
std::vector<CaptionModel> listCaptionModels(const Hardware& hardware, const std::vector<fs::path>& encoders);

} // namespace burnish
