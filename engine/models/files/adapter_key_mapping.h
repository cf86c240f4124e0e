#pragma once

#include "models/family.h"
#include "models/files/fused_adapters.h"
#include "models/files/name_table.h"

namespace burnish {

inline constexpr const char* alphaSuffix = ".alpha";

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
    };

    // Without a model, each layer keeps the file's name for it.
    explicit ToDiffusersKeys(const Family* model);

    MatchResult operator()(const LazyTensors& tensors) const;

private:
    // Splits and renames those of the original code's fused layers.
    LazyTensors splitFusedLayers(const LazyTensors& tensors) const;
    LazyTensor reshapedToLayer(const std::string& name, const LazyTensor& tensor) const;

    const Family* m_model;
    LayerTable m_layers;
    std::map<std::string, std::string> m_layerByCanonicalKey;
    std::map<std::string, FusedLayer> m_fusedByCanonicalKey;
};

// Whether this names the adapter matrix that is initialised to zero, in any spelling.
bool isZeroInitAdapterKey(const std::string& foreignName);

} // namespace burnish
