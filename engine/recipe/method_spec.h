#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <set>
#include <string>
#include <vector>

namespace at {
class Tensor;
} // namespace at

// The description of a training method. The rows are in engine/adapters, and table.h there lists them.
namespace burnish {

struct Adapter;
struct Group;

using PartShapes = std::map<std::string, std::vector<int64_t>>; // By suffix.
using BaseWeight = std::function<at::Tensor()>;                 // Fetched only by a method that needs it.

// One of the tensors that an adapter adds to a layer.
struct AdapterPart {
    enum class Init : std::uint8_t { Zeros, KaimingUniform, Normal, FromWeight };

    std::string suffix; // What follows the layer's name, as in PEFT or LyCORIS.
    Init init = Init::Zeros;
    double initScale = 1;
    uint64_t seedOffset = 0;
    bool hasRowPerOutput = false;  // So that a fused q, k and v can be split.
    bool hasKernel = false;        // On a convolution, its shape ends in [k, k].
    bool takesRankDropout = false; // Applied to its columns.
    bool ignoresAlpha = false;     // An adapter with this part is not scaled by alpha / rank.
    std::string kohyaSuffix;       // If it differs from `suffix`.
    std::vector<std::string> otherSuffixes;
};

struct MethodSpec {
    std::string key;   // In recipes and manifests.
    std::string title; // "LoRA"
    std::set<std::string> recipeKeys;
    std::set<std::string> otherNames; // In kohya's, LyCORIS's and OneTrainer's configs, in lower case.

    // The rest is for adapters.
    std::vector<AdapterPart> parts;
    PartShapes (*shapes)(const Group& group, const std::vector<int64_t>& weight) = nullptr;
    // Whether parts from a file are a whole adapter, for a weight of whatever shape.
    bool (*isComplete)(const PartShapes& parts) = nullptr;
    int64_t (*rank)(const PartShapes& parts) = nullptr; // 0 if the part that tells it is missing.
    // Optional: the values of `factor` that may have given these parts.
    std::vector<int64_t> (*factors)(const PartShapes& parts, const std::vector<int64_t>& weight) = nullptr;
    // What it adds to the weight: [out, in * k * k]
    at::Tensor (*delta)(const Adapter& adapter, const BaseWeight& base) = nullptr;
    // Optional: sets the parts whose Init is FromWeight, given the weight as a matrix.
    void (*initFromWeight)(Adapter& adapter, const at::Tensor& weight) = nullptr;
    int64_t (*loraRank)(int64_t rank) = nullptr; // The rank of a LoRA that approximates it well.
    nlohmann::json (*peftConfig)(const Group& group) = nullptr;

    bool isAdapter() const { return !parts.empty(); }
    const AdapterPart* findPart(const std::string& suffix) const;
};

using Method = const MethodSpec*;

const std::vector<Method>& methodSpecs();
Method methodSpec(const std::string& key); // Throws if there is none.

// The rows that other code refers to by name.
namespace methods {
Method full();
Method embedding();
Method lora();
Method dora();
} // namespace methods

} // namespace burnish
