#pragma once

#include "data/scan.h"

namespace burnish {

// Scans the dataset of a resumed run, whose data.json holds `known`. Images that a run of format 1 began with are read
// by that format's rules, so that only an edit changes them. Others are read as in a new run.
Dataset rescanDataset(const std::vector<DataSource>& sources, const Dataset& known, const ScanOptions& options = {});

} // namespace burnish
