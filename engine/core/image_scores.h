#pragma once

#include <array>
#include <optional>
#include <string>

namespace burnish {

// What has been measured of a sample.
struct Scores {
    // Against its target, if its prompt is the caption of one.
    std::optional<double> psnr;  // In dB, and at most 100.
    std::optional<double> ssim;  // 1 for the same image.
    std::optional<double> lpips; // 0 for the same image.

    // Cosines between DINOv2's embeddings.
    std::optional<double> likeness;  // The mean, to the training images.
    std::optional<double> nearness;  // The largest, to the one named below.
    std::optional<double> sameness;  // The largest to the step's earlier samples of other prompts.
    std::optional<double> copyLimit; // Above it, two images are copies. Absent if this one is meant to copy its target.
    std::string nearestName;
    std::string nearestHash;

    bool isCopy() const { return copyLimit && nearness > copyLimit; }
    // Whether likeness says more about the sample than PSNR does.
    bool leadsWithLikeness() const { return likeness && (copyLimit || !psnr); }
    bool operator==(const Scores&) const = default;
};

struct ScoreField {
    const char* name; // In JSON, and after `scores/` in TensorBoard.
    std::optional<double> Scores::* member;
};

inline constexpr std::array<ScoreField, 7> scoreFields{{{"psnr", &Scores::psnr},
                                                        {"ssim", &Scores::ssim},
                                                        {"lpips", &Scores::lpips},
                                                        {"likeness", &Scores::likeness},
                                                        {"nearest", &Scores::nearness},
                                                        {"sameness", &Scores::sameness},
                                                        {"copy_limit", &Scores::copyLimit}}};

} // namespace burnish
