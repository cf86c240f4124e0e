#pragma once

#include "core/picture.h"
#include "recipe/recipe.h"

#include <functional>

namespace burnish {

struct DatasetPicture {
    fs::path path;
    std::string caption; // As it will be trained, with any trigger.
    Size size;
    int64_t repeats = 1;
    std::string hash;
    FileStamp stamp; // When it was hashed.
};

struct Dataset {
    std::vector<DatasetPicture> pictures; // Each source's in turn, ordered by path.
    std::vector<std::string> problems;    // Whole sentences about what was left out.

    // The index of each picture, as many times as it comes up in an epoch.
    std::vector<size_t> epochItems() const;
    int64_t uncaptionedCount() const;
    std::string fingerprint() const;
};

// Called before each file is checked. It may throw to abandon the scan.
using ScanObserver = std::function<void(int64_t done, int64_t total)>;

// Decodes every picture, so that none can fail later. A source with no usable picture is an error. A picture that
// is `known` is read again only if its size or time has changed.
Dataset scanDataset(const std::vector<DataSource>& sources, const ScanObserver& observer = {},
                    const Dataset& known = {});

// "2 pictures added, 1 caption edited". Pictures are told apart by their content, wherever they are kept.
std::string describeEdits(const Dataset& before, const Dataset& after);

} // namespace burnish
