#include "recipe/family_spec.h"

#include "core/text.h"

#include <span>

namespace burnish {
namespace {

std::string listTitles(std::string FamilySpec::* title) {
    std::vector<std::string> titles;
    std::ranges::transform(familySpecs(), std::back_inserter(titles), title);
    std::erase(titles, "");
    return concat(join(std::span(titles).first(titles.size() - 1), ", "), " or ", titles.back());
}

} // namespace

const ComponentSpec* FamilySpec::findComponent(const std::string& name) const {
    const auto found = std::ranges::find(components, name, &ComponentSpec::name);
    return found == components.end() ? nullptr : &*found;
}

const ComponentSpec* FamilySpec::replaceableTokenizerOwner() const {
    const auto found = std::ranges::find_if(
        components, [](const ComponentSpec& each) { return each.tokenizer && each.tokenizer->isReplaceable; });
    return found == components.end() ? nullptr : &*found;
}

const FamilySpec& familySpec(const std::string& id) {
    const auto found = std::ranges::find(familySpecs(), id, &FamilySpec::id);
    if (found == familySpecs().end())
        throw std::logic_error(concat("there is no model family `", id, "`"));
    return *found;
}

const FamilySpec* familyOfPipeline(const std::string& pipelineClass) {
    for (const FamilySpec& family : familySpecs())
        if (std::ranges::count(family.pipelineClasses, pipelineClass) > 0)
            return &family;
    return nullptr;
}

std::string listFamilies() {
    return listTitles(&FamilySpec::title);
}

std::string listEditingFamilies() {
    return listTitles(&FamilySpec::editingTitle);
}

std::vector<std::pair<std::string, std::string>> familyChoices() {
    std::vector<std::pair<std::string, std::string>> choices{{autoFamily, autoFamily}};
    for (const FamilySpec& family : familySpecs())
        if (family.isSelectable)
            choices.emplace_back(family.id, family.id);
    return choices;
}

} // namespace burnish
