#include "models/files/skipped_layers.h"

#include "core/text.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

void repairModule(LazyTensors& tensors, const std::string& prefix, const std::string& sparePrefix) {
    for (const auto& [name, spare] : prefixed(prefix, under(sparePrefix, tensors))) {
        LazyTensor& tensor = tensors.try_emplace(name, spare).first->second;
        if (tensor.shape != spare.shape)
            tensor = spare;
        tensor.read = [read = tensor.read, readSpare = spare.read] {
            const at::Tensor stored = read();
            return stored.to(at::kFloat).isfinite().all().item<bool>() ? stored : readSpare().to(stored.scalar_type());
        };
    }
}

} // namespace

void repairSkippedLayers(Pipeline& pipeline) {
    const bool isXl = pipeline.architecture == Architecture::Sdxl;
    const int64_t skipped = std::max<int64_t>(isXl ? 2 : 1, settled(pipeline.settings.clipSkip)) - 1;
    if (skipped == 0 || !pipeline.parts.contains(textName))
        return;
    Pipeline::Part& part = pipeline.parts.at(textName);
    part.open = [isXl, skipped, open = part.open, layers = part.config.count("num_hidden_layers", 12)] {
        WeightFiles files = open();
        for (int64_t layer = std::max<int64_t>(1, layers - skipped); layer < layers; ++layer)
            repairModule(files.tensors, concat("encoder.layers.", layer, "."), "encoder.layers.0.");
        if (isXl)
            repairModule(files.tensors, "final_layer_norm.", "encoder.layers.0.layer_norm1.");
        return files;
    };
}

} // namespace burnish
