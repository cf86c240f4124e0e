#include "formats/state_dict.h"

#include "core/text.h"

#include <array>

namespace burnish {
namespace {

constexpr auto componentNames =
    std::to_array<std::string_view>({"unet", "transformer", "text_encoder", "text_encoder_2", "vae"});

// The likeliest first. The empty one stands for `state_dict` itself.
constexpr auto modelKeys =
    std::to_array<std::string_view>({"", "model", "module", "network", "net", "weights", "params"});

// The usual prefixes of a model's trained submodule.
constexpr auto modelPrefixes =
    std::to_array<std::string_view>({"unet.", "transformer.", "text_encoder.", "text_encoder_2.", "vae.", "model.",
                                     "model.diffusion_model.", "network.", "net."});

bool hasWord(std::string_view key, std::string_view word) {
    return concat("_", asciiLower(std::string(key)), "_").find(concat("_", word, "_")) != std::string::npos;
}

// "unet_state_dict" gives "unet".
std::optional<std::string> stemOf(const SavedValue& saved) {
    if (!saved.isDict() || saved.key.empty())
        return {};
    const std::string key = concat("_", asciiLower(saved.key));
    std::string_view stem = key;
    for (const std::string_view ending : {"_dict", "_state"})
        if (stem.ends_with(ending))
            stem.remove_suffix(ending.size());
    return std::string(stem.substr(stem.empty() ? 0 : 1));
}

bool isOtherState(const SavedValue& saved) {
    return hasWord(saved.key, "rng") || (saved.isDict() && (isOptimizer(saved) || isEmaKey(saved.key)));
}

// Single values, such as a loss, do not count.
int64_t countWeights(const SavedValue& saved, int levels = 8) {
    if (const LazyTensor* tensor = saved.tensor(); tensor != nullptr)
        return tensor->shape.empty() ? 0 : 1;
    if (levels == 0)
        return 0;
    int64_t count = 0;
    for (const SavedValue& child : saved.children)
        if (const int64_t inChild = countWeights(child, levels - 1); inChild > 0 && !isOtherState(child))
            count += inChild;
    return count;
}

bool holdsWeights(const SavedValue& saved) {
    return saved.isDict() && countWeights(saved) > 0 && !isOtherState(saved);
}

const SavedValue* childWithStem(const SavedValue& saved, std::string_view stem, bool isEmpty = false) {
    const auto found = std::ranges::find_if(saved.children, [&](const SavedValue& child) {
        return stemOf(child) == stem && (isEmpty ? child.children.empty() : holdsWeights(child));
    });
    return found != saved.children.end() ? &*found : nullptr;
}

using Dicts = std::vector<const SavedValue*>;

Dicts underKnownKeys(const SavedValue& saved, bool isEmpty) {
    for (const std::string_view stem : modelKeys)
        if (const SavedValue* model = childWithStem(saved, stem, isEmpty); model != nullptr)
            return {model};
    Dicts components;
    for (const std::string_view stem : componentNames)
        if (const SavedValue* component = childWithStem(saved, stem, isEmpty); component != nullptr)
            components.push_back(component);
    return components;
}

// The children that hold the state dict. Empty if `saved` is itself the state dict.
Dicts findStateDictChildren(const SavedValue& saved) {
    for (const bool isEmpty : {false, true})
        if (Dicts known = underKnownKeys(saved, isEmpty); !known.empty())
            return known;
    int64_t maxWeights = 0;
    for (const SavedValue& child : saved.children)
        maxWeights += child.tensor() != nullptr && !isOtherState(child) ? countWeights(child) : 0;
    Dicts largest;
    for (const SavedValue& child : saved.children) {
        if (holdsWeights(child) && countWeights(child) > maxWeights) {
            maxWeights = countWeights(child);
            largest = {&child};
        }
    }
    return largest;
}

void collect(const SavedValue& saved, const std::string& prefix, StateDict& found) {
    const Dicts holders = findStateDictChildren(saved);
    const auto isTensor = [](const SavedValue& child) { return child.tensor() != nullptr; };
    const bool isStateDict =
        holders.empty() && (countWeights(saved) > 0 || std::ranges::all_of(saved.children, isTensor));
    for (const SavedValue& child : saved.children) {
        if (isStateDict && isTensor(child) && !child.key.empty())
            found.tensors.emplace_back(prefix + stripWrapperPrefixes(child.key), *child.tensor());
        else if (holdsWeights(child) && std::ranges::find(holders, &child) == holders.end())
            found.skippedKeys.insert(child.key);
    }
    for (const SavedValue* holder : holders) {
        const std::string stem = stemOf(*holder).value_or("");
        const bool isComponent =
            prefix.empty() && std::ranges::count(componentNames, stem) > 0 && (holders.size() > 1 || stem != "unet");
        found.hasComponentPrefixes |= isComponent;
        collect(*holder, isComponent ? stem + "." : prefix, found);
    }
}

std::string withoutDots(std::string name) {
    std::erase(name, '.');
    return name;
}

} // namespace

StateDict findStateDict(const SavedValue& saved) {
    StateDict found;
    if (!isOptimizer(saved))
        collect(saved, "", found);
    return found;
}

std::string stripWrapperPrefixes(std::string_view name) {
    std::string kept;
    int parts = 0;
    for (size_t dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.')) {
        const std::string_view part = name.substr(0, dot + 1);
        name.remove_prefix(part.size());
        if (part != "_orig_mod." && (part != "module." || parts > 1)) { // Deeper down, it may be a layer's own name.
            kept += part;
            ++parts;
        }
    }
    return kept += name;
}

std::string_view firstPart(std::string_view name) {
    return name.substr(0, name.find('.'));
}

bool isOptimizer(const SavedValue& saved) {
    return saved["state"].isDict() && saved["param_groups"].isDict();
}

bool isEmaKey(std::string_view key) {
    return hasWord(key, "ema") || key == "shadow_params";
}

std::string_view componentIn(std::string_view key) {
    std::string_view component;
    for (const std::string_view each : componentNames) // `text_encoder_2` comes after `text_encoder`, its substring.
        if (hasWord(key, each))
            component = each;
    return component;
}

WeightIndex::WeightIndex(const LazyTensors& weights) : m_weights(weights) {
    for (const auto& [name, tensor] : weights)
        if (const auto [entry, isNew] = m_byDotlessName.emplace(withoutDots(name), &name); !isNew)
            entry->second = nullptr;
}

std::optional<std::string> WeightIndex::fitting(const std::string& name, const Shape& shape, bool isDotless) const {
    auto found = m_weights.find(name);
    if (const auto dotted = m_byDotlessName.find(withoutDots(name));
        isDotless && found == m_weights.end() && dotted != m_byDotlessName.end() && dotted->second != nullptr)
        found = m_weights.find(*dotted->second);
    if (found == m_weights.end() || found->second.shape != shape)
        return {};
    return found->first;
}

std::optional<std::string> WeightIndex::find(const std::string& name, const Shape& shape,
                                             std::string_view component) const {
    const bool isDotless = name.find('.') == std::string::npos; // As the EMA of latent diffusion saves them.
    for (const std::string& whole : {concat(component, ".", name), name})
        if (std::optional<std::string> found = fitting(whole, shape, isDotless))
            return found;
    std::vector<std::string> found;
    for (const std::string_view prefix : modelPrefixes)
        if (const std::optional<std::string> each = fitting(concat(prefix, name), shape, isDotless))
            found.push_back(*each);
    return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
}

} // namespace burnish
