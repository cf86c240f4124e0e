#pragma once

#include "data/buckets.h"
#include "data/dataset.h"

#include <functional>

namespace burnish {

struct ScanOptions {
    // Called on the scanning thread, with a `total` of 0 while files are listed. It may throw to cancel the scan.
    std::function<void(int64_t done, int64_t total)> onProgress;
    // Also on that thread, for each usable image in order.
    std::function<void(const DatasetImage&)> onImage;
    // The data.json of a run of format 1, for `rescanDataset`. The sources are then read by that format's rules.
    const Dataset* format1Dataset = nullptr;

    // With both set, `onPrepared` gets each image cropped and resized to its bucket, on any thread.
    const Buckets* buckets = nullptr;
    std::function<void(const DatasetImage&, const Image&)> onPrepared;
};

// Decodes every image that is not in the cache, so that none can fail during training. Unusable files are reported as
// problems and skipped. Throws if no image is usable.
Dataset scanDataset(const std::vector<DataSource>& sources, const ScanOptions& options = {});

} // namespace burnish
