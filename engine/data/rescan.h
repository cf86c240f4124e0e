#pragma once

#include "data/scan.h"

namespace burnish {

// The dataset of a run that goes on, whose data.json holds `known`. The images that a run of format 1 began with are
// read by that format's rules, so that only an edit changes them. Any others are read as in a new run.
Dataset rescanDataset(const std::vector<DataSource>& sources, const Dataset& known, const ScanOptions& options = {});

} // namespace burnish
