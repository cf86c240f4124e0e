#pragma once

#include "runs/checkpoint.h"

// Resolving the two arguments of `burnish diff`.
namespace burnish {

// A base model, with at most one of `checkpoint` and `file` applied to it.
struct DiffSide {
    std::optional<Checkpoint> checkpoint;
    fs::path file;      // Another tool's fine-tune.
    ModelSettings base; // Its `base` is empty if nothing has named one.

    bool isFineTune() const { return checkpoint || !file.empty(); }
};

struct DiffSides {
    DiffSide a;
    DiffSide b;

    // For a base that has moved, or that neither side names.
    void useBase(const std::string& model);
};

// Each is a run, a checkpoint, a model, another tool's fine-tune, or empty for the other side's base model.
DiffSides openSides(const std::string& a, const std::string& b, const Notify& notify);

} // namespace burnish
