#pragma once

#include "data/buckets.h"
#include "data/dataset.h"

#include <functional>

namespace burnish {

struct ScanOptions {
    // Called on the scanning thread, with a `total` of 0 while files are listed. It may throw to abandon the scan.
    std::function<void(int64_t done, int64_t total)> onProgress;
    // Also on that thread, for each good image in order.
    std::function<void(const DatasetImage&)> onImage;
    // What a run of format 1 has stored. The sources are then read by that format's rules, for `rescanDataset`.
    const Dataset* format1 = nullptr;

    // Together, these have the check hand each image over as the model gets it, on any thread.
    const Buckets* buckets = nullptr;
    std::function<void(const DatasetImage&, const Image&)> onPrepared;
};

// Decodes every image that the cache does not vouch for, so that none can fail later. What cannot be used is a
// problem, and is left out; having no usable image at all is an error.
Dataset scanDataset(const std::vector<DataSource>& sources, const ScanOptions& options = {});

} // namespace burnish
