#pragma once

#include "interop/export.h"
#include "models/family.h"
#include "models/weight_delta.h"

namespace burnish {

// What the tools that read a format must be told, to sample as the run did.
std::vector<Notice> hintsFor(ExportFormat format, const Family& model, const WeightDelta& delta, bool isWhole);

} // namespace burnish
