#include "formats/parameter_order.h"

#include <utility>

namespace burnish {
namespace {

// A list of parameters, each as the number of its shape.
using Kinds = std::vector<int>;
constexpr int anyKind = -1;

// Indices into the state dict.
using Places = std::vector<size_t>;
constexpr size_t nowhere = SIZE_MAX;

enum class Ways : std::uint8_t { None, One, Several };

struct Match {
    Ways ways = Ways::None;
    Places places; // Of the parameters with a shape, if there is one way.
};

bool mayBeParameter(const std::string& name, const LazyTensor& tensor) {
    return at::isFloatingType(tensor.type) && !name.ends_with(".running_mean") && !name.ends_with(".running_var");
}

// The orders in which the weights may have been listed. Components that were saved apart may come in any.
std::vector<Places> possibleOrders(const StateDict& dict) {
    std::map<std::string_view, Places> byComponent;
    for (size_t place = 0; place < dict.tensors.size(); ++place)
        if (const auto& [name, tensor] = dict.tensors[place]; mayBeParameter(name, tensor))
            byComponent[dict.isJoined ? firstPart(name) : ""].push_back(place);
    std::vector<Places> components;
    components.reserve(byComponent.size());
    for (const auto& [name, places] : byComponent)
        components.push_back(places);
    std::ranges::sort(components);
    std::vector<Places> orders;
    do {
        orders.emplace_back();
        for (const Places& component : components)
            orders.back().insert(orders.back().end(), component.begin(), component.end());
    } while (std::ranges::next_permutation(components).found);
    return orders;
}

// Then it has been through safetensors or the like, and its order tells nothing.
bool isAlphabetical(const StateDict& dict) {
    std::map<std::string_view, std::string_view> lastOfComponent;
    for (const auto& [name, tensor] : dict.tensors)
        if (std::exchange(lastOfComponent[dict.isJoined ? firstPart(name) : ""], name) > name)
            return false;
    return true;
}

class Matcher {
public:
    explicit Matcher(Kinds weights) : m_weights(std::move(weights)) {}

    Match match(const std::vector<Kinds>& lists, const std::vector<Places>& orders) {
        Match agreed;
        for (const Places& order : orders) {
            Match found = matchInOrder(lists, order);
            if (found.ways == Ways::None)
                continue;
            if (found.ways == Ways::Several || (agreed.ways == Ways::One && agreed.places != found.places))
                return {Ways::Several};
            agreed = std::move(found);
        }
        return agreed;
    }

private:
    // A parameter whose earliest and latest places agree is settled. That bars its place to the other lists, which
    // may settle more.
    Match matchInOrder(const std::vector<Kinds>& lists, const Places& order) {
        m_owners.assign(m_weights.size(), nullptr);
        while (true) {
            Places places;
            const auto unowned = std::ranges::count(m_owners, nullptr);
            for (const Kinds& list : lists) {
                m_stepsLeft -= std::ssize(m_weights) + std::ssize(list);
                if (m_stepsLeft < 0)
                    return {Ways::Several};
                if (!settle(list, order, places))
                    return {Ways::None};
            }
            if (std::ranges::count(m_owners, nullptr) == unowned)
                return {std::ranges::count(places, nowhere) == 0 ? Ways::One : Ways::Several, places};
        }
    }

    // Adds to `places`. False if the list does not fit at all.
    bool settle(const Kinds& list, const Places& order, Places& places) {
        const Places earliest = firstFit(list, list.begin(), order.begin(), order.end());
        if (earliest.size() < list.size())
            return false;
        Places latest = firstFit(list, list.rbegin(), order.rbegin(), order.rend());
        std::ranges::reverse(latest);
        for (size_t index = 0; index < list.size(); ++index) {
            const bool isSettled = earliest[index] == latest[index];
            if (isSettled)
                m_owners[earliest[index]] = &list;
            if (list[index] != anyKind)
                places.push_back(isSettled ? earliest[index] : nowhere);
        }
        return true;
    }

    Places firstFit(const Kinds& list, auto kind, auto place, const auto& end) const {
        Places places;
        for (; place != end && places.size() < list.size(); ++place) {
            const bool isFree = m_owners[*place] == nullptr || m_owners[*place] == &list;
            if (isFree && (*kind == anyKind || *kind == m_weights[*place])) {
                places.push_back(*place);
                ++kind;
            }
        }
        return places;
    }

    Kinds m_weights;
    std::vector<const Kinds*> m_owners;
    int64_t m_stepsLeft = 200'000'000;
};

} // namespace

ParameterOrder tieByOrder(const std::vector<ParameterOrder::Shapes>& lists, const StateDict& dict) {
    std::map<Shape, int> numbers;
    const auto kindOf = [&](const Shape& shape) {
        return numbers.emplace(shape, static_cast<int>(numbers.size())).first->second;
    };
    Kinds weights;
    for (const auto& [name, tensor] : dict.tensors)
        weights.push_back(kindOf(tensor.shape));
    std::vector<Kinds> whole;
    std::vector<Kinds> shaped;
    std::vector<Kinds> singly;
    for (const ParameterOrder::Shapes& shapes : lists) {
        whole.emplace_back();
        shaped.emplace_back();
        for (const std::optional<Shape>& shape : shapes) {
            whole.back().push_back(shape ? kindOf(*shape) : anyKind);
            if (shape) {
                shaped.back().push_back(kindOf(*shape));
                singly.push_back({kindOf(*shape)});
            }
        }
    }

    const std::vector<Places> orders = possibleOrders(dict);
    const bool hasOrder = !isAlphabetical(dict);
    Matcher matcher(weights);
    Match found = matcher.match(hasOrder ? whole : singly, orders);
    if (hasOrder && found.ways == Ways::None) // The file may have left out the frozen parameters.
        found = matcher.match(shaped, orders);
    if (found.ways == Ways::None)
        return {{}, "its parameters have no names, and their shapes do not come in the order of the weights"};
    if (found.ways == Ways::Several && !hasOrder)
        return {{}, "its parameters have no names, and sorting the weights by name has lost their order"};
    if (found.ways == Ways::Several)
        return {{}, "its parameters have no names, and their shapes and order leave open which weights they are"};
    ParameterOrder order;
    for (const size_t place : found.places)
        order.names.push_back(dict.tensors[place].first);
    return order;
}

} // namespace burnish
