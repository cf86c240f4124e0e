#pragma once

#include "recipe/recipe.h"

// Infers an adapter's method, rank and axis from the names and shapes of its tensors.
namespace burnish {

inline constexpr const char* downSuffix = ".lora_A.weight";              // [rank, in] or [rank, in, k, k]
inline constexpr const char* upSuffix = ".lora_B.weight";                // [out, rank] or [out, rank, 1, 1]
inline constexpr const char* magnitudeSuffix = ".lora_magnitude_vector"; // [1, in] along the inputs, or [out]
inline constexpr const char* doraScaleSuffix = ".dora_scale";            // LyCORIS's name for the magnitude.

// The LoRA rank used to approximate a full-rank delta, such as a DoRA's rescaling.
inline constexpr int64_t approximationRank = 64;

// The parts of all methods.
const std::vector<AdapterPart>& adapterParts();
// The part that a tensor of this name is, or null.
const AdapterPart* adapterPartOf(const std::string& tensor);

// The first method that has all these parts, or null.
template <class Value>
Method findMethod(const std::map<std::string, Value>& parts) {
    for (const Method method : methodSpecs())
        if (method->isAdapter() &&
            std::ranges::all_of(parts, [&](const auto& part) { return method->findPart(part.first); }))
            return method;
    return nullptr;
}

// For parts that isCompleteAdapter has accepted.
template <class Value>
Method methodOf(const std::map<std::string, Value>& parts) {
    const Method method = findMethod(parts);
    return method ? method : throw std::logic_error("an adapter has the parts of several methods");
}

bool isCompleteAdapter(const PartShapes& parts);
int64_t rankOf(const PartShapes& parts);
bool ignoresAlpha(const PartShapes& parts);
// nullopt unless the parts are a DoRA's.
std::optional<DoraAxis> axisOf(const PartShapes& parts);
// A group of their method, rank and axis.
Group groupFor(const PartShapes& parts);
// The groups whose adapter on that weight has these parts. They differ in nothing but `factor`.
std::vector<Group> groupsMatching(const PartShapes& parts, const std::vector<int64_t>& weight);

// Helpers for the MethodSpec definitions.
int64_t fanInOf(const std::vector<int64_t>& weight);
std::vector<int64_t> shapeOf(const PartShapes& parts, const std::string& suffix); // Empty if it is missing.
bool isMatrix(const std::vector<int64_t>& shape);                                 // Or a convolution's weight.
bool canMultiply(const PartShapes& parts, const std::string& up, const std::string& down);
int64_t rowsOf(const PartShapes& parts, const std::string& suffix); // 0 if it is missing.

} // namespace burnish
