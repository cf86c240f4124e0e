#pragma once

#include "runs/tensor_facts.h"

#include <functional>

namespace burnish {

// What a file of weights from elsewhere holds, and what is wrong with it.
struct FileReport {
    std::vector<std::pair<std::string, std::string>> overview;
    std::vector<StoredTensor> tensors; // The weights.
    std::vector<TensorFacts> facts;    // One for each.
    std::vector<std::string> problems; // Whole sentences, with what to do.
    std::string baseName;              // Of the model that it was trained on, if it says.
};

// Whether this is a file, or an adapter's folder.
bool isWeights(const fs::path& path);

// Reads one tensor at a time. `onProgress` may throw to abandon the work.
FileReport reportOn(const fs::path& path, size_t bins, const std::function<void(int64_t, int64_t)>& onProgress);

// What is wrong with these weights.
std::vector<std::string> problemsOf(const std::vector<StoredTensor>& tensors, const std::vector<TensorFacts>& facts);

} // namespace burnish
