#pragma once

#include "models/files/pipeline.h"

// Configs for formats that store none. Shapes give most of each, and the rest is as in the published models.
namespace burnish {

// Of a layer's weight, which must be there.
const Shape& shapeOf(const WeightFiles& weights, const std::string& layer, size_t leastRank = 2);

ConfigFile inferConfig(const std::string& part, const WeightFiles& weights, Architecture architecture);

// With these parts, and the tokenizers and the schedule of the published model.
Pipeline inferPipeline(const fs::path& source, const std::map<std::string, LazyTensors>& parts,
                       Architecture architecture, Prediction prediction);

} // namespace burnish
