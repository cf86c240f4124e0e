#pragma once

#include "compute/device.h"
#include "train/run_source.h"

namespace burnish {

// Without those that are left out. Throws if the run cannot train on them.
Dataset scanForRun(const std::vector<DataSource>& data, const RunSource& source, Channel& channel);

// The images that a run trains on, with missing regularisation images generated and the validation set held out.
Dataset loadDataset(const Recipe& recipe, const RunSource& source, const DeviceChoice& device, Channel& channel);

} // namespace burnish
