#pragma once

#include "runs/checkpoint.h"

// Working out what the two sides of a diff are.
namespace burnish {

// Where the tensors of one side come from: a base model, and perhaps one of these two over it.
struct DiffSide {
    std::optional<Checkpoint> checkpoint;
    fs::path file;      // A fine-tune from elsewhere.
    ModelSettings base; // Its `base` is empty if nothing has named one.

    bool isTuned() const { return checkpoint || !file.empty(); }
};

struct DiffSides {
    DiffSide a;
    DiffSide b;

    // For a base that has moved, or that neither side names.
    void useBase(const std::string& model);
};

// Each is a run, a checkpoint, a model, a fine-tune from elsewhere, or empty for the other's base.
DiffSides openSides(const std::string& a, const std::string& b, const Notify& notify);

} // namespace burnish
