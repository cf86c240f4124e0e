#pragma once

#include "models/family.h"
#include "models/tuning.h"
#include "runs/export.h"

namespace burnish {

// Sentences on what the tools that read a format must be told, to sample as the run did.
std::vector<std::string> hintsFor(ExportFormat format, const Family& model, const Tuning& tuning, bool isWhole);

} // namespace burnish
