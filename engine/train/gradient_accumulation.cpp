#include "train/gradient_accumulation.h"

#include "compute/host_to_device.h"
#include "train/pass_graphs.h"
#include "train/workers/gradient_reducer.h"

#include <numeric>

namespace burnish {
namespace {

// While it lives, the groups' adapters apply dropout, keyed by these examples.
class DropoutGuard {
public:
    DropoutGuard(std::span<const MatchedGroup> groups, const std::vector<Example>& examples) {
        std::vector<RngKey> rngKeys;
        std::ranges::transform(examples, std::back_inserter(rngKeys), &Example::rngKey);
        for (const auto& [group, layers] : groups) {
            if (!group.hasDropout() || !group.trainsIn(rngKeys.front().step))
                continue;
            const auto dropout = std::make_shared<AdapterDropout>(
                AdapterDropout{group.dropout, group.rankDropout, group.moduleDropout, rngKeys});
            for (const auto& [name, layer] : layers)
                m_layers.emplace_back(layer)->dropout = dropout;
        }
    }
    ~DropoutGuard() {
        for (const auto& layer : m_layers)
            layer->dropout.reset();
    }
    DropoutGuard(const DropoutGuard&) = delete;
    DropoutGuard& operator=(const DropoutGuard&) = delete;

private:
    std::vector<std::shared_ptr<LayerHandle>> m_layers;
};

PendingLoss summedOverWorkers(const PendingLoss& own, GradientReducer& reducer) {
    reducer.reduceRemaining();
    const BatchLoss shard = own.from(own.values.cpu());
    std::vector<float> scalars{static_cast<float>(shard.loss)};
    scalars.insert(scalars.end(), shard.errors.begin(), shard.errors.end());
    reducer.finish(scalars);
    std::vector<size_t> all(own.batchSize);
    std::iota(all.begin(), all.end(), 0);
    return {upload(at::tensor(scalars), own.values.device()), all, own.batchSize};
}

} // namespace

BatchLoss PendingLoss::from(const at::Tensor& valuesOnHost) const {
    const at::Tensor floats = valuesOnHost.to(at::kFloat);
    BatchLoss result{*floats.const_data_ptr<float>(), std::vector<float>(batchSize)};
    for (size_t index = 0; index < indices.size(); ++index)
        result.errors[indices[index]] = floats.const_data_ptr<float>()[index + 1];
    return result;
}

PendingLoss runPasses(const Family& model, std::span<const Example> batch, const Objective& objective, double lossScale,
                      const PassHelpers& helpers) {
    const auto& [parameters, graphs, reducer] = helpers;
    const BatchShard shard = reducer != nullptr ? reducer->begin(batch.size()) : BatchShard{0, batch.size()};
    const auto parts = microBatchesOf(model, batch.subspan(shard.first, shard.count), objective.microBatch);
    const at::Tensor scale = at::full({}, lossScale / static_cast<double>(batch.size()), model.device());
    Tensors values{at::zeros({1}, model.device())};
    std::vector<size_t> indices;
    for (const MicroBatch& part : parts) {
        if (objective.betweenMicroBatches && &part != &parts.front())
            objective.betweenMicroBatches();
        if (reducer != nullptr && &part == &parts.back())
            reducer->overlap();
        const DropoutGuard dropout(objective.groups, part.examples);
        NamedTensors inputs = inputsOf(model, part.examples, objective);
        inputs[".scale"] = scale;
        const auto pass = [&](const NamedTensors& given) {
            const Losses each = computeLosses(model, given, part.examples, objective);
            const at::Tensor sum = each.losses.sum();
            if (sum.requires_grad())
                sum.backward(given.at(".scale"));
            return NamedTensors{{"sum", sum.detach()}, {"errors", each.errors}};
        };
        const NamedTensors outputs =
            graphs != nullptr ? graphs->run(inputs, pass, &part == &parts.front()) : pass(inputs);
        if (parameters != nullptr && (reducer == nullptr || &part != &parts.back())) // The reducer flushes as it sends.
            parameters->flush();
        values.front() += outputs.at("sum") / static_cast<double>(batch.size());
        values.push_back(outputs.at("errors"));
        for (const size_t batchIndex : part.indices)
            indices.push_back(shard.first + batchIndex);
    }
    const PendingLoss own{at::cat(values), indices, batch.size()};
    return reducer != nullptr ? summedOverWorkers(own, *reducer) : own;
}

BatchLoss accumulateGradients(const Family& model, std::span<const Example> batch, const Objective& objective,
                              double lossScale) {
    const PendingLoss pending = runPasses(model, batch, objective, lossScale, {});
    return pending.from(pending.values.cpu());
}

void dropGradients(const NamedTensors& tensors) {
    for (const auto& [name, tensor] : tensors)
        tensor.mutable_grad().reset();
}

} // namespace burnish
