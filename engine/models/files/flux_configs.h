#pragma once

#include "models/files/pipeline.h"

// Configs for FLUX's single files, which store none.
namespace burnish {

// Shapes give most of it. The rest is as in the part that it `replaces`, if that is not null, or else as in the
// published models.
ConfigFile inferFluxConfig(const std::string& part, const WeightFiles& weights, Architecture architecture,
                           const ConfigFile* replaces);

// With no parts, and the index and the schedule of the published model.
Pipeline publishedFlux(const fs::path& source, Architecture architecture, bool embedsGuidance);

} // namespace burnish
