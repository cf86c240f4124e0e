#pragma once

#include "formats/lazy_tensor.h"

// A transformer's layers in its makers' code, whose names ComfyUI's and kohya's files keep.
namespace burnish {

// A layer of the original code.
struct FusedLayer {
    std::string originalName;
    std::vector<std::string> members; // The layers that it holds, in the order of their rows.
    bool swapsHalves = false;         // A modulation that has its shift first, where diffusers has its scale.
    Shape rows;                       // The row count of each member, if there are several.

    // The rows of one member. The last gets all that are left. Applied again, a swap is undone.
    LazyTensor rowsOf(size_t member, const LazyTensor& whole) const;
    LazyTensor joined(const std::vector<LazyTensor>& parts) const; // The reverse: from the rows of each member.
};

// Appends the layers of `count` numbered blocks. A fused layer's members have the first of these `rows`.
void addBlocks(std::vector<FusedLayer>& layers, const std::string& originalList, const std::string& diffusersList,
               int64_t count, const std::vector<FusedLayer>& block, const Shape& rows);

// These keep the tensors of any other layer as they are. Of two layers with one member, the first is written.
LazyTensors fromOriginalNames(LazyTensors tensors, const std::vector<FusedLayer>& layers);
LazyTensors toOriginalNames(LazyTensors tensors, const std::vector<FusedLayer>& layers);

} // namespace burnish
