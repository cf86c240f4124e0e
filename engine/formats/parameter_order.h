#pragma once

#include "formats/state_dict.h"

namespace burnish {

// An optimiser or an EMA may know its parameters only by their places in lists. Each list is taken to keep the order
// of the state dict, though it may leave weights out, and no weight is in two places.
struct ParameterOrder {
    using Shapes = std::vector<std::optional<Shape>>; // Nothing for a parameter whose shape is not known.

    std::vector<std::string> names; // Of those with a shape, list after list. Empty unless there is only one way.
    std::string doubt;              // Why there is not, as a clause.
};

ParameterOrder tieByOrder(const std::vector<ParameterOrder::Shapes>& lists, const StateDict& dict);

} // namespace burnish
