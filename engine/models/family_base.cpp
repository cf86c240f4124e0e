#include "models/family_base.h"

#include "core/text.h"

#include <nlohmann/json.hpp>
#include <ranges>

namespace burnish {

std::vector<Component*> FamilyBase::componentsOf(Role role) const {
    std::vector<Component*> found;
    for (const auto& [componentRole, component] : m_components)
        if (componentRole == role)
            found.push_back(component);
    return found;
}

std::map<std::string, Component*> FamilyBase::trainable() const {
    std::map<std::string, Component*> found;
    for (const auto& [role, component] : m_components)
        if (role != Role::Autoencoder)
            found[component->name()] = component;
    return found;
}

void FamilyBase::useRandomWeights() {
    const auto components = trainable();
    for (const std::string& name : m_pipeline.settings.random) {
        if (!components.contains(name))
            throw badInput(concat("`model.random` names `", name, "`, which is no component that can be trained."),
                           concat("Name any of these: ", join(components | std::views::keys, ", "), "."),
                           {{"model.random", ""}})
                .about({"model.random"});
        m_pipeline.parts.at(name).open = [component = components.at(name)] { return component->randomWeights(); };
    }
}

void FamilyBase::recordSchedule(const DiscreteSchedule& schedule) {
    if (schedule.warning())
        warn(*schedule.warning());
    m_pipeline.scheduler = schedule.config();
}

void FamilyBase::load(Role role, const WeightPlacements& placements) {
    for (Component* component : componentsOf(role))
        component->load(m_device, placements);
}

void FamilyBase::loadShapes() {
    for (const auto& [role, component] : m_components)
        component->loadShapes();
}

Fingerprints FamilyBase::fingerprints() const {
    Fingerprints all;
    for (const auto& [role, component] : m_components)
        if (std::string fingerprint = component->fingerprint(); !fingerprint.empty())
            all[component->name()] = std::move(fingerprint);
    for (const auto& [name, layer] : trainableLayers())
        for (const FrozenAdapter& frozen : layer->frozenAdapters)
            all[frozenAdapterName(frozen.position)] = frozen.fingerprint;
    return all;
}

std::string FamilyBase::cacheKey(Role role) const {
    std::string state;
    for (const Component* component : componentsOf(role))
        state += component->cacheKey();
    return state;
}

LayerTable FamilyBase::layersOf(Role role) const {
    LayerTable layers;
    for (const Component* component : componentsOf(role))
        layers.merge(component->layers());
    return layers;
}

LayerTable FamilyBase::trainableLayers() const {
    LayerTable layers = layersOf(Role::Denoiser);
    layers.merge(layersOf(Role::TextEncoder));
    return layers;
}

LayerTable FamilyBase::metaLayers() const {
    LayerTable layers;
    for (const auto& [name, component] : trainable())
        layers.merge(component->metaLayers());
    return layers;
}

at::Tensor FamilyBase::storedTensor(const std::string& name) const {
    return trainable().at(componentOf(name))->storedTensor(name);
}

std::vector<Notice> FamilyBase::warnings() const {
    std::vector<Notice> all = m_pipeline.warnings;
    for (const auto& [role, component] : m_components)
        if (component->warning())
            all.push_back(*component->warning());
    return all;
}

} // namespace burnish
