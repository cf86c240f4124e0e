#include "formats/parameter_matching.h"

#include <utility>

namespace burnish {
namespace {

// A list of parameters, each as the id of its shape.
using ShapeIds = std::vector<int>;
constexpr int anyShape = -1;

// Indices into the state dict.
using Indices = std::vector<size_t>;
constexpr size_t unresolved = SIZE_MAX;

enum class Matches : std::uint8_t { None, One, Several };

struct Match {
    Matches count = Matches::None;
    Indices indices; // Of the parameters with a shape, if the match is unique.
};

bool mayBeParameter(const std::string& name, const LazyTensor& tensor) {
    return at::isFloatingType(tensor.type) && !name.ends_with(".running_mean") && !name.ends_with(".running_var");
}

// The orders in which the weights may have been listed. Separately saved components are permuted.
std::vector<Indices> possibleOrders(const StateDict& dict) {
    std::map<std::string_view, Indices> byComponent;
    for (size_t position = 0; position < dict.tensors.size(); ++position)
        if (const auto& [name, tensor] = dict.tensors[position]; mayBeParameter(name, tensor))
            byComponent[dict.hasComponentPrefixes ? firstPart(name) : ""].push_back(position);
    std::vector<Indices> components;
    components.reserve(byComponent.size());
    for (const auto& [name, indices] : byComponent)
        components.push_back(indices);
    std::ranges::sort(components);
    std::vector<Indices> orders;
    do {
        orders.emplace_back();
        for (const Indices& component : components)
            orders.back().insert(orders.back().end(), component.begin(), component.end());
    } while (std::ranges::next_permutation(components).found);
    return orders;
}

// Sorted keys mean that a format such as safetensors has lost the original order.
bool isAlphabetical(const StateDict& dict) {
    std::map<std::string_view, std::string_view> lastOfComponent;
    for (const auto& [name, tensor] : dict.tensors)
        if (std::exchange(lastOfComponent[dict.hasComponentPrefixes ? firstPart(name) : ""], name) > name)
            return false;
    return true;
}

class Matcher {
public:
    explicit Matcher(ShapeIds weights) : m_weights(std::move(weights)) {}

    Match match(const std::vector<ShapeIds>& lists, const std::vector<Indices>& orders) {
        Match agreed;
        for (const Indices& order : orders) {
            Match found = matchInOrder(lists, order);
            if (found.count == Matches::None)
                continue;
            if (found.count == Matches::Several || (agreed.count == Matches::One && agreed.indices != found.indices))
                return {Matches::Several};
            agreed = std::move(found);
        }
        return agreed;
    }

private:
    // Constraint propagation: a parameter whose earliest and latest matches agree is fixed. That excludes its weight
    // from the other lists, which may fix more.
    Match matchInOrder(const std::vector<ShapeIds>& lists, const Indices& order) {
        m_owners.assign(m_weights.size(), nullptr);
        while (true) {
            Indices indices;
            const auto unowned = std::ranges::count(m_owners, nullptr);
            for (const ShapeIds& list : lists) {
                m_stepsLeft -= std::ssize(m_weights) + std::ssize(list);
                if (m_stepsLeft < 0)
                    return {Matches::Several};
                if (!fixUniqueMatches(list, order, indices))
                    return {Matches::None};
            }
            if (std::ranges::count(m_owners, nullptr) == unowned)
                return {std::ranges::count(indices, unresolved) == 0 ? Matches::One : Matches::Several, indices};
        }
    }

    // Adds to `indices`. False if the list does not fit at all.
    bool fixUniqueMatches(const ShapeIds& list, const Indices& order, Indices& indices) {
        const Indices earliest = firstFit(list, list.begin(), order.begin(), order.end());
        if (earliest.size() < list.size())
            return false;
        Indices latest = firstFit(list, list.rbegin(), order.rbegin(), order.rend());
        std::ranges::reverse(latest);
        for (size_t index = 0; index < list.size(); ++index) {
            const bool isUnique = earliest[index] == latest[index];
            if (isUnique)
                m_owners[earliest[index]] = &list;
            if (list[index] != anyShape)
                indices.push_back(isUnique ? earliest[index] : unresolved);
        }
        return true;
    }

    Indices firstFit(const ShapeIds& list, auto wanted, auto position, const auto& end) const {
        Indices indices;
        for (; position != end && indices.size() < list.size(); ++position) {
            const bool isFree = m_owners[*position] == nullptr || m_owners[*position] == &list;
            if (isFree && (*wanted == anyShape || *wanted == m_weights[*position])) {
                indices.push_back(*position);
                ++wanted;
            }
        }
        return indices;
    }

    ShapeIds m_weights;
    std::vector<const ShapeIds*> m_owners;
    int64_t m_stepsLeft = 200'000'000;
};

} // namespace

ParameterMatch matchByOrder(const std::vector<ParameterMatch::Shapes>& lists, const StateDict& dict) {
    std::map<Shape, int> numbers;
    const auto shapeId = [&](const Shape& shape) {
        return numbers.emplace(shape, static_cast<int>(numbers.size())).first->second;
    };
    ShapeIds weights;
    for (const auto& [name, tensor] : dict.tensors)
        weights.push_back(shapeId(tensor.shape));
    std::vector<ShapeIds> allParameters;
    std::vector<ShapeIds> withShapes;
    std::vector<ShapeIds> singletons;
    for (const ParameterMatch::Shapes& shapes : lists) {
        allParameters.emplace_back();
        withShapes.emplace_back();
        for (const std::optional<Shape>& shape : shapes) {
            allParameters.back().push_back(shape ? shapeId(*shape) : anyShape);
            if (shape) {
                withShapes.back().push_back(shapeId(*shape));
                singletons.push_back({shapeId(*shape)});
            }
        }
    }

    const std::vector<Indices> orders = possibleOrders(dict);
    const bool hasOrder = !isAlphabetical(dict);
    Matcher matcher(weights);
    Match found = matcher.match(hasOrder ? allParameters : singletons, orders);
    if (hasOrder && found.count == Matches::None) // The file may have left out the frozen parameters.
        found = matcher.match(withShapes, orders);
    if (found.count == Matches::None)
        return {{}, "its parameters have no names, and their shapes do not come in the order of the weights"};
    if (found.count == Matches::Several && !hasOrder)
        return {{}, "its parameters have no names, and sorting the weights by name has lost their order"};
    if (found.count == Matches::Several)
        return {{}, "its parameters have no names, and their shapes and order fit the weights in several ways"};
    ParameterMatch order;
    for (const size_t position : found.indices)
        order.names.push_back(dict.tensors[position].first);
    return order;
}

} // namespace burnish
