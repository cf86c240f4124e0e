#pragma once

#include "formats/lazy_tensor.h"

#include <optional>
#include <set>
#include <variant>

namespace burnish {

// What torch.save was given, as a tree. A list is a dict whose keys are "0", "1", ...; an nn.Module is its state dict;
// any other object is the dict of its attributes.
struct SavedValue {
    struct Dict {};

    std::string key; // In its parent. Empty unless it was a string or an integer.
    std::variant<std::monostate, Dict, bool, int64_t, double, std::string, std::shared_ptr<const LazyTensor>> content;
    std::vector<SavedValue> children; // In the order in which they were saved.

    const SavedValue& operator[](std::string_view childKey) const; // None if there is no such child.

    bool isNone() const { return std::holds_alternative<std::monostate>(content); }
    bool isDict() const { return std::holds_alternative<Dict>(content); }
    const LazyTensor* tensor() const; // Or null.
    // Each also reads a tensor of one value. A number is finite, and a count is whole and not negative.
    std::optional<double> number() const;
    std::optional<int64_t> count() const;
    std::optional<std::string> text() const; // Of a string, a number or a bool.
};

// Lists the first few names for a message, and truncates long ones.
std::string formatNames(const std::set<std::string>& names);

} // namespace burnish
