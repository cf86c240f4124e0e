#include "models/files/original_names.h"

#include "core/text.h"

#include <numeric>

namespace burnish {

LazyTensor FusedLayer::rowsOf(size_t member, const LazyTensor& whole) const {
    if (swapsHalves)
        return catRows({whole.part(1, 2), whole.part(0, 2)});
    if (members.size() == 1)
        return whole;
    const int64_t first = std::reduce(rows.begin(), rows.begin() + static_cast<int64_t>(member));
    return whole.rows(first,
                      member + 1 < members.size() || whole.shape.empty() ? rows[member] : whole.shape[0] - first);
}

LazyTensor FusedLayer::joined(const std::vector<LazyTensor>& parts) const {
    return swapsHalves ? rowsOf(0, parts.front()) : catRows(parts);
}

void addBlocks(std::vector<FusedLayer>& layers, const std::string& originalList, const std::string& diffusersList,
               int64_t count, const std::vector<FusedLayer>& block, const Shape& rows) {
    for (int64_t index = 0; index < count; ++index) {
        for (FusedLayer layer : block) {
            layer.originalName.insert(0, concat(originalList, ".", index, "."));
            for (std::string& name : layer.members)
                name.insert(0, concat(diffusersList, ".", index, "."));
            layer.rows = rows;
            layer.rows.resize(layer.members.size() > 1 ? layer.members.size() : 0);
            layers.push_back(std::move(layer));
        }
    }
}

LazyTensors fromOriginalNames(LazyTensors tensors, const std::vector<FusedLayer>& layers) {
    for (const FusedLayer& layer : layers)
        for (const auto& [originalPart, diffusersPart] :
             {std::pair{".weight", ".weight"}, {".scale", ".weight"}, {".bias", ".bias"}})
            if (const auto found = tensors.extract(layer.originalName + originalPart))
                for (size_t member = 0; member < layer.members.size(); ++member)
                    tensors[layer.members[member] + diffusersPart] = layer.rowsOf(member, found.mapped());
    return tensors;
}

LazyTensors toOriginalNames(LazyTensors tensors, const std::vector<FusedLayer>& layers) {
    LazyTensors original;
    for (const FusedLayer& layer : layers) {
        // Black Forest Labs calls the weight of a QK norm `scale`.
        const bool hasScale = layer.originalName.ends_with(".query_norm") || layer.originalName.ends_with(".key_norm");
        for (const std::string ending : {".weight", ".bias"}) {
            if (!tensors.contains(layer.members.front() + ending))
                continue;
            std::vector<LazyTensor> parts;
            for (const std::string& member : layer.members) {
                parts.push_back(tensors.at(member + ending));
                tensors.erase(member + ending);
            }
            original[layer.originalName + (hasScale ? ".scale" : ending)] = layer.joined(parts);
        }
    }
    original.merge(tensors);
    return original;
}

} // namespace burnish
