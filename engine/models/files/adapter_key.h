#pragma once

#include <string>

// The many spellings of one tensor's name in other tools' files.
namespace burnish {

inline constexpr const char* alphaSuffix = ".alpha";
inline constexpr const char* weightDifferenceSuffix = ".diff";
inline constexpr const char* biasDifferenceSuffix = ".diff_b";
inline constexpr const char* loraBiasSuffix = ".lora_bias"; // Of the up matrix, so it is scaled as the LoRA is.

struct AdapterKey {
    std::string module; // As the file spells it. The whole name, if it has no known suffix.
    std::string suffix; // Ours: one of those above, an adapter's part, .weight or .bias. Otherwise it is empty.
};

AdapterKey splitKey(const std::string& name);

std::string withUnderscores(std::string name); // For its dots, as in kohya's names.

// For looking a module up: it has an underscore for each dot and at both ends, and no wrappers such as base_model.
std::string canonicalKey(const std::string& module);

bool isDifference(const std::string& tensor);

// Whether this names the adapter matrix that is initialised to zero, in any spelling.
bool isZeroInitAdapterKey(const std::string& foreignName);

} // namespace burnish
