#pragma once

#include "formats/state_dict.h"

namespace burnish {

// Matches unnamed parameters, such as an optimiser's `param_groups` or an EMA's `shadow_params`, to weights by shape
// and order. Each list is assumed to be a subsequence of the state dict, and no weight is in two lists.
struct ParameterMatch {
    using Shapes = std::vector<std::optional<Shape>>; // Nothing for a parameter whose shape is not known.

    std::vector<std::string> names; // Of the parameters with a shape, in order. Empty unless the match is unique.
    std::string ambiguity;          // Why the match failed, as a clause.
};

ParameterMatch matchByOrder(const std::vector<ParameterMatch::Shapes>& lists, const StateDict& dict);

} // namespace burnish
