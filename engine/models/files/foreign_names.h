#pragma once

#include "models/family.h"
#include "models/files/flux_names.h"
#include "models/files/name_table.h"

namespace burnish {

inline constexpr const char* alphaSuffix = ".alpha";

// kohya's name for a layer. It uses diffusers' paths for SD 1 and 2, and LDM's for SDXL. A FLUX transformer whose
// layers are not fused has OneTrainer's names, and Qwen3 has ComfyUI's.
class KohyaNames {
public:
    explicit KohyaNames(const Pipeline& pipeline);

    std::string operator()(const std::string& layer) const;

private:
    const Pipeline* m_pipeline;
    NameTable m_unet;
    std::map<std::string, std::string> m_originalNames; // By layer: FLUX.2's that ComfyUI knows only by BFL's names.
};

// Gives our names to tensors that kohya, PEFT, diffusers, LDM or a training script has named. Underscores may stand
// for dots, so a name is never split: each of the model's layers is spelt in every way, and looked for.
class ForeignNames {
public:
    struct Sorted {
        LazyTensors ours;                   // An adapter's alpha is <layer>.alpha.
        std::vector<std::string> strangers; // Those of no trainable layer.
    };

    // Without a model, each layer keeps the file's name for it.
    explicit ForeignNames(const Family* model);

    Sorted operator()(const LazyTensors& tensors) const;

private:
    // Gives our names to those that have the names of FLUX's own code.
    LazyTensors withoutFusing(const LazyTensors& tensors) const;
    LazyTensor fitted(const std::string& name, const LazyTensor& tensor) const;

    const Family* m_model;
    LayerTable m_layers;
    std::map<std::string, std::string> m_layerBySpelling;
    std::map<std::string, FluxModule> m_fusedBySpelling;
    int64_t m_fusedWidth = 0;
};

// Whether this names the half of an adapter that starts at zero, in any spelling.
bool isAdapterOutput(const std::string& foreignName);

} // namespace burnish
