#pragma once

#include "core/image.h"
#include "models/files/pipeline_loader.h"
#include "models/fingerprints.h"
#include "models/noise_schedule.h"
#include "nn/layer_handle.h"
#include "recipe/recipe.h"

#include <set>

namespace burnish {

// A denoiser's inputs besides the latents and the timestep. Opaque outside its family; each tensor's first
// dimension is the batch.
using Conditioning = NamedTensors;

// The entry for the latents of a reference image, counted from 0. They may have any size that an image may.
std::string referenceKey(size_t index);

// What a text encoder is given.
struct Prompt {
    std::string text;
    bool isNegative = false;       // Of CFG.
    std::vector<Image> references; // Only where ModelInfo::textReadsReferences.

    auto operator<=>(const Prompt&) const = default;
};

inline constexpr std::array allRoles{Role::TextEncoder, Role::Autoencoder, Role::Denoiser};

// What is known of a model from its configs alone.
struct ModelInfo {
    std::string preset;
    Prediction prediction = Prediction::Auto;
    int64_t resolution = 0;
    int64_t sizeMultiple = 1; // An image's sides must be multiples of this.
    int64_t pixelsPerLatent = 1;
    int64_t latentChannels = 0;
    int64_t tokensPerChunk = 1;        // A text is padded to a multiple of this.
    int64_t maxTokens = INT64_MAX;     // A longer text is truncated.
    int64_t maxReferences = 0;         // The source images that it edits from.
    bool textReadsReferences = false;  // They pass through its text encoder too.
    bool needsTrainingAdapter = false; // Training harms it without a frozen adapter, as when it is step-distilled.
    Transparency transparency = Transparency::OnWhite;
    bool readsText = true;
    bool readsNegative = true;
    std::set<std::string> unusedKeys; // Recipe keys that this model does not use.

    // Refuses a size that the model cannot take. `setting` names where it came from.
    void requireSide(int64_t pixels, const std::string& setting) const; // A recipe key or an --option.
    Shape latentShape(Size size) const;
    int64_t chunksFor(int64_t tokens) const;
};

// How an image was cropped from its original, after resizing.
struct CropInfo {
    Size original;
    int64_t left = 0;
    int64_t top = 0;
    Size size;
};

// One kind of model. The trainer, the sampler and the window know a model only through this.
class Family {
public:
    virtual ~Family() = default;

    virtual const ModelInfo& info() const = 0;
    virtual const Pipeline& pipeline() const = 0;
    virtual const NoiseSchedule& schedule() const = 0;
    virtual at::Device device() const = 0;
    bool isDistilled() const { return pipeline().settings.distilled.value_or(info().needsTrainingAdapter); }

    // A component must be loaded before any function that runs it.
    virtual void load(Role role, const WeightPlacements& placements) = 0;
    void load(Role role) { load(role, {}); }
    // On the device at::kMeta, for a MetaTrace: loads every component with no values, from the files' headers alone.
    virtual void loadShapes() = 0;
    // Of every component that has been loaded. A weight that has stayed in its file is read, and checked, only now.
    virtual Fingerprints fingerprints() const = 0;
    // A hash of all that decides what a loaded component computes: its settings, and its weights as they are now.
    virtual std::string cacheKey(Role role) const = 0;
    virtual LayerTable layersOf(Role role) const = 0;
    virtual LayerTable trainableLayers() const = 0;
    LayerTable layers() const;
    // The same layers with shapes but no values, from the configs alone.
    virtual LayerTable metaLayers() const = 0;
    // Reads a tensor of a trainable layer from the model's files again, in fp32 on the host.
    virtual at::Tensor storedTensor(const std::string& name) const = 0;
    // What looks wrong about the model as loaded, but may be meant.
    virtual std::vector<Notice> warnings() const = 0;

    virtual int64_t countTokens(const std::string& text) const = 0;
    // Each text gets as many chunks as the longest needs.
    virtual Conditioning encodeText(const std::vector<std::string>& texts) const = 0;
    // The negative prompt of CFG. Empty if the model uses none.
    virtual Conditioning encodeNegative(const std::string& text) const { return encodeText({text}); }
    Conditioning encodePrompt(const Prompt& prompt) const;
    // For one image, on the host. It is merged with the text's conditioning.
    virtual Conditioning encodeCropInfo(const CropInfo& /*cropInfo*/) const { return {}; }
    // For one step of sampling, on the device. It is merged with the prompt's conditioning.
    virtual Conditioning encodeStep(const SamplingStep& /*step*/) const { return {}; }

    // Pixels are [batch, 3, height, width] in [-1, 1]. A model that keeps transparency also takes 4 channels, and
    // gives 4.
    virtual at::Tensor encodeImages(const at::Tensor& pixels) const = 0;
    virtual at::Tensor decodeLatents(const at::Tensor& latents) const = 0;

    // `times` is [batch], in floats: timesteps from 0 (clean) to 1000 (noise).
    virtual at::Tensor predict(const at::Tensor& noisy, const at::Tensor& times,
                               const Conditioning& conditioning) const = 0;
    virtual at::Tensor predictWithGuidance(const at::Tensor& noisy, const at::Tensor& times, const Conditioning& prompt,
                                           const Conditioning& negative, double guidance) const = 0;

private:
    // For a model whose text encoder reads references.
    virtual Conditioning encodeWithReferences(const Prompt& prompt) const { return encodeText({prompt.text}); }
};

// Reads and checks the model's configs and tokenizer, but none of its weights. On the device at::kMeta, loading gives
// the layers and the fingerprints without keeping any weight in memory.
std::unique_ptr<Family> openModel(const ModelSettings& settings, at::Device device);

} // namespace burnish
