#pragma once

#include "models/family.h"
#include "models/groups.h"

#include <set>

// Where a recipe's memory settings put each frozen weight.
namespace burnish {

// A recipe's model with shapes and types but no values, and its groups.
struct Sketch {
    explicit Sketch(const Recipe& recipe);

    // Whether a group trains any layer of that role.
    bool trains(Role role) const;

    std::unique_ptr<Family> model;
    std::vector<MatchedGroup> groups;
    std::set<std::string> trainedWhole;
    std::vector<std::string> blocks; // The denoiser's that have a frozen weight, with the largest first.
};

struct Placement {
    Keepings whileEncoding;
    Keepings whileTraining;

    // Once the cache is full. What leaves memory does so before anything else comes in.
    void beginTraining(const Family& model) const;
};

Placement placementFor(const Recipe& recipe, const Sketch& sketch);

} // namespace burnish
