#pragma once

#include "runs/checkpoint_lookup.h"
#include "train/events.h"

#include <functional>

namespace burnish {

inline constexpr double maxStrength = 4; // Positive or negative.

// Unset fields default to the checkpoint's `preview` settings, or else to the model's preset.
struct SampleRequest {
    std::string model;
    std::vector<std::string> assignments; // --set overrides, for the recipe's `model` keys.
    fs::path checkpoint;
    fs::path lora; // An external LoRA or fine-tune, applied on top of the checkpoint.
    fs::path out;
    std::string device;
    std::string prompt;
    uint64_t seed = 0;
    std::optional<std::string> negative;
    std::optional<std::string> sampler;
    std::optional<int64_t> steps;
    std::optional<double> guidance;
    std::optional<int64_t> width;
    std::optional<int64_t> height;
    Precision precision = Precision::Auto;
    bool useEma = false; // Uses the checkpoint's EMA.
    double strength = 1; // Scales the checkpoint's and the LoRA's deltas, except embeddings; 0 is the base model.
    std::vector<fs::path> references; // The images to edit.
};

class Family;
struct DeviceChoice;
struct WeightDelta;

// Generates one image after another, and keeps the model loaded between them. For one thread at a time.
class InferenceSession {
public:
    using Report = std::function<void(const Event&)>; // It may throw to cancel the image.

    // Returns the image, with the settings as PNG text. Ignores `request.out`.
    ImageFile generate(const SampleRequest& request, const Report& report);

private:
    ImageFile generateWithOpenModel(const SampleRequest& request, const Report& report);
    void load(const Recipe& recipe, const std::vector<WeightDelta>& deltas, const DeviceChoice& choice,
              const Report& report);
    void undoDeltas();
    void apply(const WeightDelta& delta, double strength);

    std::shared_ptr<Family> m_model;
    ModelSettings m_settings;
    bool m_loaded = false;
    bool m_predictionChecked = false;
    std::vector<std::string> m_changed; // Base weights that a delta has overwritten.
};

// Generates one image on the calling thread and writes it as a PNG.
void sampleToFile(const SampleRequest& request, const std::function<void(const Event&)>& report);

} // namespace burnish
