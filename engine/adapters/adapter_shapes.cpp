#include "adapters/adapter_shapes.h"

#include <numeric>

namespace burnish {

const std::vector<AdapterPart>& adapterParts() {
    static const std::vector<AdapterPart> all = [] {
        std::vector<AdapterPart> parts;
        for (const Method method : methodSpecs())
            for (const AdapterPart& part : method->parts)
                if (std::ranges::count(parts, part.suffix, &AdapterPart::suffix) == 0)
                    parts.push_back(part);
        return parts;
    }();
    return all;
}

const AdapterPart* adapterPartOf(const std::string& tensor) {
    const auto found =
        std::ranges::find_if(adapterParts(), [&](const AdapterPart& part) { return tensor.ends_with(part.suffix); });
    return found != adapterParts().end() ? &*found : nullptr;
}

bool isCompleteAdapter(const PartShapes& parts) {
    const Method method = findMethod(parts);
    return method != nullptr && method->isComplete(parts);
}

int64_t rankOf(const PartShapes& parts) {
    return methodOf(parts)->rank(parts);
}

bool ignoresAlpha(const PartShapes& parts) {
    return std::ranges::any_of(methodOf(parts)->parts, [&](const AdapterPart& part) {
        return part.ignoresAlpha && parts.contains(part.suffix);
    });
}

std::optional<DoraAxis> axisOf(const PartShapes& parts) {
    if (!parts.contains(magnitudeSuffix))
        return std::nullopt;
    return parts.at(magnitudeSuffix).size() > 1 ? DoraAxis::Inputs : DoraAxis::Outputs;
}

Group groupFor(const PartShapes& parts) {
    return {.method = methodOf(parts), .rank = rankOf(parts), .doraAxis = axisOf(parts).value_or(DoraAxis::Inputs)};
}

std::vector<Group> groupsMatching(const PartShapes& parts, const std::vector<int64_t>& weight) {
    std::vector groups{groupFor(parts)};
    if (const auto factors = groups.front().method->factors)
        for (const int64_t factor : factors(parts, weight))
            groups.emplace_back(groupFor(parts)).factor = factor;
    std::erase_if(
        groups, [&](const Group& group) { return group.factor == 0 || group.method->shapes(group, weight) != parts; });
    return groups;
}

int64_t fanInOf(const std::vector<int64_t>& weight) {
    return std::accumulate(weight.begin() + 1, weight.end(), int64_t{1}, std::multiplies());
}

std::vector<int64_t> shapeOf(const PartShapes& parts, const std::string& suffix) {
    return parts.contains(suffix) ? parts.at(suffix) : std::vector<int64_t>();
}

bool isMatrix(const std::vector<int64_t>& shape) {
    return shape.size() >= 2 && std::ranges::min(shape) > 0;
}

bool canMultiply(const PartShapes& parts, const std::string& up, const std::string& down) {
    return isMatrix(shapeOf(parts, up)) && isMatrix(shapeOf(parts, down)) &&
           fanInOf(parts.at(up)) == rowsOf(parts, down);
}

int64_t rowsOf(const PartShapes& parts, const std::string& suffix) {
    const auto part = parts.find(suffix);
    return part != parts.end() && !part->second.empty() ? part->second.front() : 0;
}

} // namespace burnish
