#pragma once

#include "models/family.h"
#include "models/files/adapter_key.h"
#include "models/files/fused_adapters.h"
#include "models/files/name_table.h"

namespace burnish {

// The name of a layer in kohya's adapter files.
class ToKohyaKeys {
public:
    explicit ToKohyaKeys(const Pipeline& pipeline);

    std::string operator()(const std::string& layer) const;

private:
    const Pipeline* m_pipeline;
    NameTable m_originalNames; // Of the denoiser.
};

// Gives diffusers' names to tensors that kohya, PEFT, diffusers, LDM or a training script has named. Underscores may
// stand for dots, so a name is never split: every spelling of each of the model's layers is indexed.
class ToDiffusersKeys {
public:
    struct MatchResult {
        LazyTensors matched;                // An adapter's alpha is <layer>.alpha.
        std::vector<std::string> unmatched; // Names that match no trainable layer.
        // The fused layers whose adapters cannot be split. In `matched`, each is <denoiser>.<original name>.
        std::map<std::string, FusedLayer> fused;
    };

    // Without a model, each layer keeps the file's name for it.
    explicit ToDiffusersKeys(const Family* model);

    MatchResult operator()(const LazyTensors& tensors) const;

    // These two are for a name that was unmatched. The first: whether a model of this family may have that layer.
    bool isOfOtherSize(const std::string& name) const;
    // Whether it is in a text encoder that has others of `matched`. Other tools keep layers there that never run.
    bool isOfMatchedEncoder(const std::string& name, const LazyTensors& matched) const;

private:
    // Splits and renames those of the original code's fused layers, or moves them to `sorted`.
    LazyTensors splitFusedLayers(const LazyTensors& tensors, MatchResult& sorted) const;
    int64_t outputsOf(const FusedLayer& fused) const;
    LazyTensor reshapedToLayer(const std::string& name, const LazyTensor& tensor) const;

    const Family* m_model;
    LayerTable m_layers;
    std::map<std::string, std::string> m_layerByCanonicalKey;
    std::map<std::string, FusedLayer> m_fusedByCanonicalKey;
};

} // namespace burnish
