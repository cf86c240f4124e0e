#pragma once

#include "models/component.h"
#include "models/discrete_schedule.h"
#include "models/family.h"

namespace burnish {

// Loads and tracks a family's components. A role may have any number of them, or none.
class FamilyBase : public Family {
public:
    FamilyBase(Pipeline pipeline, at::Device device) : m_pipeline(std::move(pipeline)), m_device(device) {}
    FamilyBase(const FamilyBase&) = delete;
    FamilyBase& operator=(const FamilyBase&) = delete;
    ~FamilyBase() override = default;

    const Pipeline& pipeline() const final { return m_pipeline; }
    at::Device device() const final { return m_device; }

    using Family::load;
    void load(Role role, const WeightPlacements& placements) final;
    void loadShapes() final;
    Fingerprints fingerprints() const final;
    std::string cacheKey(Role role) const override;
    LayerTable layersOf(Role role) const final;
    LayerTable trainableLayers() const final;
    LayerTable metaLayers() const final;
    at::Tensor storedTensor(const std::string& name) const final;
    std::vector<Notice> warnings() const final;

protected:
    void add(Component& component) { m_components.emplace(m_pipeline.spec(component.name()).role, &component); }
    // Call after the last add(). Components in `model.random` get random weights, as if their files held them.
    void useRandomWeights();
    // The recipe may have overridden the scheduler's config, and an export must keep that.
    void recordSchedule(const DiscreteSchedule& schedule);
    void warn(Notice warning) { m_pipeline.warnings.push_back(std::move(warning)); }

private:
    std::vector<Component*> componentsOf(Role role) const;
    std::map<std::string, Component*> trainable() const;

    Pipeline m_pipeline;
    at::Device m_device;
    std::multimap<Role, Component*> m_components;
};

// For FamilySpec::open.
template <class Model>
std::unique_ptr<Family> openFamily(Pipeline pipeline, const ModelSettings& settings, at::Device device) {
    return std::make_unique<Model>(std::move(pipeline), settings, device);
}

} // namespace burnish
