#pragma once

#include "recipe/recipe_diff.h"
#include "runs/checkpoint_lookup.h"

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

struct TensorChange {
    std::string name;        // An adapter has the name of the weight that it adapts.
    double distance = 0;     // ‖b − a‖
    double size = 0;         // ‖a‖
    bool ofAdapters = false; // a and b are two adapters' ΔW, not whole weights.

    // Infinite when a is zero and b is not.
    double relative() const { return distance == 0 ? 0 : distance / size; }
};

struct Diff {
    bool sameBase = true;
    std::vector<TensorChange> tensors; // Every one that either side has trained, in natural order.
    std::vector<SettingChange> settings;

    bool identical() const;
    // The layers in which no tensor differs.
    std::vector<std::string> unmovedLayers() const;
};

// Loads one tensor of each side at a time. `onProgress` may throw to cancel.
Diff compare(const DiffSides& sides, const Notify& notify, const std::function<void(int64_t, int64_t)>& onProgress);

struct BlockChange {
    std::string name; // Such as unet.down_blocks.0
    double relative = 0;
    std::vector<TensorChange> tensors;
};

// An adapter's ΔW is far smaller than a weight, so the two kinds are never summed.
std::vector<BlockChange> byBlock(const std::vector<TensorChange>& tensors);

} // namespace burnish
