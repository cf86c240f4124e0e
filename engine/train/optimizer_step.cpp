#include "train/optimizer_step.h"

#include "train/workers/gradient_reducer.h"

namespace burnish {
namespace {

// While it lives, the groups' adapters apply dropout, keyed by these examples.
class DropoutGuard {
public:
    DropoutGuard(std::span<const MatchedGroup> groups, const std::vector<Example>& examples) {
        std::vector<RngKey> rngKeys;
        std::ranges::transform(examples, std::back_inserter(rngKeys), &Example::rngKey);
        for (const auto& [group, layers] : groups) {
            if (group.dropout + group.rankDropout + group.moduleDropout == 0 || !group.trainsIn(rngKeys.front().step))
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

std::vector<at::Tensor> gradientsOf(const NamedTensors& tensors) {
    std::vector<at::Tensor> gradients;
    for (const auto& [name, tensor] : tensors)
        if (tensor.grad().defined())
            gradients.push_back(tensor.grad());
    return gradients;
}

// One per tensor that has a gradient, with a single device sync.
std::map<std::string, double> squaredGradientNorms(const NamedTensors& tensors) {
    const at::Tensor norms = at::stack(at::_foreach_norm(gradientsOf(tensors))).cpu();
    std::map<std::string, double> squares;
    for (const auto& [name, tensor] : tensors)
        if (tensor.grad().defined())
            squares.emplace(name, std::pow(norms.const_data_ptr<float>()[squares.size()], 2));
    return squares;
}

// Sums in name order, so that the result does not depend on the order of the groups.
double normOf(const NamedTensors& tensors, const std::map<std::string, double>& squares) {
    double sum = 0;
    for (const auto& [name, square] : squares)
        sum += tensors.contains(name) ? square : 0;
    return std::sqrt(sum);
}

} // namespace

NamedTensors tensorsOf(const std::vector<TrainedGroup>& groups) {
    NamedTensors all;
    for (const TrainedGroup& group : groups)
        all.insert(group.tensors.begin(), group.tensors.end());
    return all;
}

BatchLoss accumulateGradients(const Family& model, std::span<const Example> batch, const Objective& objective,
                              double lossScale, GradientReducer* reducer) {
    const BatchShard shard = reducer != nullptr ? reducer->begin(batch.size()) : BatchShard{0, batch.size()};
    const auto parts = microBatchesOf(model, batch.subspan(shard.first, shard.count), objective.microBatch);
    std::vector<at::Tensor> onDevice{at::zeros({1}, model.device())}; // The loss, then each example's error.
    std::vector<size_t> indices{batch.size()};
    for (const MicroBatch& part : parts) {
        if (objective.betweenMicroBatches && &part != &parts.front())
            objective.betweenMicroBatches();
        const DropoutGuard dropout(objective.groups, part.examples);
        const Losses each = computeLosses(model, part.examples, objective);
        const at::Tensor loss = each.losses.sum() / static_cast<double>(batch.size());
        if (reducer != nullptr && &part == &parts.back())
            reducer->overlap();
        if (loss.requires_grad())
            (loss * lossScale).backward();
        onDevice.front() += loss.detach();
        onDevice.push_back(each.errors);
        for (const size_t batchIndex : part.indices)
            indices.push_back(shard.first + batchIndex);
    }
    if (reducer != nullptr)
        reducer->reduceRemaining();

    const at::Tensor onHost = at::cat(onDevice).cpu();
    std::vector<float> scalars(batch.size() + 1);
    for (size_t index = 0; index < indices.size(); ++index)
        scalars[indices[index]] = onHost.const_data_ptr<float>()[index];
    if (reducer != nullptr)
        reducer->finish(scalars);
    return {scalars.back(), {scalars.begin(), scalars.end() - 1}};
}

std::vector<GroupMetrics> applyGradients(const std::vector<TrainedGroup>& groups, Optimizer& optimizer, double clip,
                                         double lrFactor, double lossScale) {
    const NamedTensors tensors = tensorsOf(groups);
    const std::vector<at::Tensor> gradients = gradientsOf(tensors);
    if (lossScale != 1)
        at::_foreach_div_(gradients, lossScale);
    const std::map<std::string, double> squares = squaredGradientNorms(tensors);
    const double norm = normOf(tensors, squares);
    if (!std::isfinite(norm))
        return {};
    if (const double scale = clip / (norm + 1e-6); clip > 0 && scale < 1)
        at::_foreach_mul_(gradients, scale);

    optimizer.observeGradients(tensors, groups.front().learningRate * lrFactor);
    std::vector<at::Tensor> ratios;
    ratios.reserve(groups.size());
    for (const TrainedGroup& group : groups)
        ratios.push_back(optimizer.update(group.tensors, group.learningRate * lrFactor, group.loraPlus));
    const at::Tensor onHost = at::stack(ratios).cpu();
    std::vector<GroupMetrics> metrics;
    metrics.reserve(groups.size());
    for (const TrainedGroup& group : groups)
        metrics.push_back(
            {group.name, normOf(group.tensors, squares), onHost.const_data_ptr<double>()[metrics.size()]});
    return metrics;
}

void dropGradients(const NamedTensors& tensors) {
    for (const auto& [name, tensor] : tensors)
        tensor.mutable_grad().reset();
}

} // namespace burnish
