#include "train/trained_parameters.h"

#include "compute/precision.h"

#include <ATen/ATen.h>

namespace burnish {
namespace {

using OrderedTensors = std::vector<std::pair<std::string, at::Tensor>>;

// Tensors of one shape and suffix make a stack, in which the LoRAs of a JointLinear are neighbours.
OrderedTensors inStacks(OrderedTensors tensors, const LayerTable& loras) {
    std::map<std::tuple<Shape, std::string, std::string>, size_t> order;
    for (size_t index = 0; index < tensors.size(); ++index) {
        const auto& [name, tensor] = tensors[index];
        const AdapterPart* part = adapterPartOf(name);
        const auto layer = loras.find(layerOf(name));
        const bool isJoint = layer != loras.end() && !layer->second->joint.empty();
        order[{tensor.sizes().vec(), part != nullptr ? part->suffix : "", isJoint ? layer->second->joint : name}] =
            index;
    }
    OrderedTensors sorted;
    for (const auto& [key, index] : order)
        sorted.push_back(std::move(tensors[index]));
    return sorted;
}

} // namespace

// Rank dropout trains a product of `up` and a mask, which only autograd follows.
TrainedGroup TrainedGroup::of(const MatchedGroup& group, int64_t seed) {
    const Group& settings = group.settings;
    LayerTable loras = settings.method == methods::lora() && settings.rankDropout == 0 ? group.layers : LayerTable();
    std::erase_if(loras, [](const auto& entry) { return !entry.second->isMatrix(); });
    return {settings.name, settings.learningRate, group.attach(seed), settings.loraPlus, std::move(loras)};
}

NamedTensors tensorsOf(const std::vector<TrainedGroup>& groups) {
    NamedTensors all;
    for (const TrainedGroup& group : groups)
        all.insert(group.tensors.begin(), group.tensors.end());
    return all;
}

void TrainedParameters::Bucket::flush() const {
    if (!stagedGradients.defined())
        return;
    parameters->gradients().add_(stagedGradients);
    stagedGradients.zero_();
}

TrainedParameters::Staging::Staging(const TrainedParameters* parameters) : m_parameters(parameters) {
    if (parameters == nullptr)
        return;
    for (const Bucket& bucket : parameters->m_buckets)
        if (bucket.staged.defined() && !bucket.staged.is_same(bucket.parameters->weights()))
            bucket.staged.copy_(bucket.parameters->weights());
    for (const auto& [layer, lora] : parameters->m_staged)
        layer->staged = &lora;
}

TrainedParameters::Staging::~Staging() {
    if (m_parameters != nullptr)
        for (const auto& [layer, lora] : m_parameters->m_staged)
            layer->staged = nullptr;
}

TrainedParameters::TrainedParameters(std::vector<TrainedGroup> groups, Precision precision, const Layout& layout)
    : m_groups(std::move(groups)), m_tensors(tensorsOf(m_groups)) {
    for (size_t group = 0; group < m_groups.size(); ++group) {
        NamedTensors staged;
        NamedTensors others;
        for (const auto& [name, tensor] : m_groups[group].tensors)
            (m_groups[group].loras.contains(layerOf(name)) ? staged : others)[name] = tensor;
        addBuckets(group, staged, layout, typeOf(precision));
        addBuckets(group, others, layout, std::nullopt);
    }
    std::ranges::sort(m_buckets, std::greater(),
                      [](const Bucket& bucket) { return std::tie(bucket.depth, bucket.parameters->names().front()); });
    for (const Bucket& bucket : m_buckets)
        std::ranges::move(bucket.parameters->stacks(), std::back_inserter(m_stacks));
}

// A layer's tensors stay together. A layer that never runs has depth 0.
void TrainedParameters::addBuckets(size_t group, const NamedTensors& tensors, const Layout& layout,
                                   std::optional<at::ScalarType> stagedType) {
    std::map<std::pair<size_t, std::string>, NamedTensors, std::greater<>> lastFirst;
    for (const auto& [name, tensor] : tensors) {
        const auto depth = layout.depths.find(layerOf(name));
        lastFirst[{depth != layout.depths.end() ? depth->second : 0, layerOf(name)}][name] = tensor;
    }
    OrderedTensors gathered;
    int64_t values = 0;
    for (auto layer = lastFirst.begin(); layer != lastFirst.end();) {
        const size_t depth = layer->first.first;
        gathered.insert(gathered.end(), layer->second.begin(), layer->second.end());
        values += countValues(layer->second);
        ++layer;
        if (layer != lastFirst.end() && values + countValues(layer->second) <= layout.bucketValues)
            continue;
        m_buckets.push_back(
            {group, depth,
             std::make_unique<ParameterBucket>(inStacks(std::exchange(gathered, {}), m_groups[group].loras))});
        values = 0;
        if (stagedType)
            stage(m_buckets.back(), *stagedType);
    }
}

void TrainedParameters::stage(Bucket& bucket, at::ScalarType type) {
    ParameterBucket* parameters = bucket.parameters.get();
    bucket.staged = parameters->weights().to(type);
    bucket.stagedGradients = at::zeros_like(bucket.staged);
    std::map<std::string, size_t> indices;
    for (const std::string& name : parameters->names())
        indices.emplace(name, indices.size());
    const auto matrixOf = [&](const at::Tensor& flat, size_t index) {
        return parameters->viewOf(flat, index).flatten(1);
    };
    for (const auto& [name, layer] : m_groups[bucket.group].loras) {
        if (!indices.contains(name + downSuffix))
            continue;
        const size_t down = indices.at(name + downSuffix);
        const size_t up = indices.at(name + upSuffix);
        m_staged.emplace_back(layer, StagedLora{matrixOf(bucket.staged, down), matrixOf(bucket.staged, up),
                                                matrixOf(bucket.stagedGradients, down),
                                                matrixOf(bucket.stagedGradients, up), [=] {
                                                    parameters->markReached(down);
                                                    parameters->markReached(up);
                                                }});
    }
}

void TrainedParameters::prepare(Optimizer& optimizer) const {
    for (const Stack& stack : m_stacks) {
        NamedTensors own;
        for (const std::string& name : stack.names)
            own[name] = m_tensors.at(name);
        optimizer.initState(own);
        optimizer.stackState(stack);
    }
    for (const Bucket& bucket : m_buckets) {
        Tensors steps;
        for (const std::string& name : bucket.parameters->names())
            steps.push_back(optimizer.state().at(name + ".step"));
        const at::Tensor counts = at::stack(steps).cpu();
        bucket.parameters->setUpdateCounts({counts.const_data_ptr<float>(), steps.size()});
    }
}

void TrainedParameters::flush() const {
    for (const Bucket& bucket : m_buckets)
        bucket.flush();
}

void TrainedParameters::clearGradients(bool keepsMemory) const {
    for (const Bucket& bucket : m_buckets) {
        if (bucket.stagedGradients.defined()) // A pass may have been cut short.
            bucket.stagedGradients.zero_();
        if (keepsMemory && !bucket.staged.defined())
            bucket.parameters->gradients().zero_();
        else
            bucket.parameters->dropGradients();
    }
}

NamedTensors TrainedParameters::gradients() const {
    NamedTensors all;
    for (const Bucket& bucket : m_buckets)
        for (size_t index = 0; index < bucket.parameters->names().size(); ++index)
            if (bucket.parameters->isReached(index))
                all[bucket.parameters->names()[index]] =
                    bucket.parameters->viewOf(bucket.parameters->gradients(), index);
    return all;
}

} // namespace burnish
