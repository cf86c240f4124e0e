#pragma once

#include "recipe/recipe.h"

// What the methods of training are called, and which tensors each adds to a layer.
namespace burnish {

inline constexpr int64_t maxRank = 1024;

std::string keyOf(Method method);   // "lora"
std::string titleOf(Method method); // "LoRA"

// What follows a layer's name, in the names of its adapter's parts. They are those of PEFT and LyCORIS.
inline constexpr const char* downSuffix = ".lora_A.weight";              // [rank, in] or [rank, in, k, k]
inline constexpr const char* upSuffix = ".lora_B.weight";                // [out, rank] or [out, rank, 1, 1]
inline constexpr const char* magnitudeSuffix = ".lora_magnitude_vector"; // [1, in] along the inputs, or [out]
inline constexpr const char* firstUpSuffix = ".hada_w1_a";               // [out, rank]
inline constexpr const char* firstDownSuffix = ".hada_w1_b";             // [rank, in * k * k]
inline constexpr const char* secondUpSuffix = ".hada_w2_a";
inline constexpr const char* secondDownSuffix = ".hada_w2_b";
inline constexpr const char* gridSuffix = ".lokr_w1";       // [a, b]
inline constexpr const char* tileSuffix = ".lokr_w2";       // [out / a, in / b] or [out / a, in / b, k, k]
inline constexpr const char* tileUpSuffix = ".lokr_w2_a";   // [out / a, rank], with the next in place of a large tile.
inline constexpr const char* tileDownSuffix = ".lokr_w2_b"; // [rank, in / b * k * k]

// By suffix.
using PartShapes = std::map<std::string, std::vector<int64_t>>;

// Those of the group's adapter on a weight of this shape.
PartShapes adapterShapes(const Group& group, const std::vector<int64_t>& weight);
// Groups whose adapter on that weight has these parts. They differ in nothing but LoKr's factor.
std::vector<Group> adaptersWith(const PartShapes& parts, const std::vector<int64_t>& weight);
// Whether they are all of one adapter, for whatever weight.
bool fitTogether(const PartShapes& parts);
Method methodOf(const PartShapes& parts);
// Nothing unless they are a DoRA's.
std::optional<DoraAxis> axisOf(const PartShapes& parts);
// A group of their method, rank and axis.
Group formOf(const PartShapes& parts);
// That of a LoKr with a whole tile is the least that leaves the tile whole.
int64_t rankOf(const PartShapes& parts);

// A new word's vectors, [vectors, width], are <layer>.token:<word>.
inline constexpr std::string_view tokenMark = ".token:";

// Whether this can be a new word, which is also part of a tensor's name and of a file's.
bool isToken(const std::string& word);

// Where a text has it, in any case, and not as part of a longer word.
std::vector<size_t> placesOfToken(const std::string& token, const std::string& text);

} // namespace burnish
