#include "train/workers/gradient_reducer.h"

#include "nn/nan_trace.h"
#include "train/objective.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace burnish {
namespace {

// A bucket must be large enough to amortise latency, yet the last one, which nothing overlaps, must be small.
constexpr int64_t minBucketValues = 1L << 18U;
constexpr int64_t maxBucketValues = 1L << 23U;
constexpr int64_t targetBucketCount = 8;

std::map<std::string, size_t> depthsOf(const Family& model) {
    const int64_t side = 2 * model.info().sizeMultiple;
    const at::Tensor blank = at::zeros(model.info().latentShape({side, side}));
    const Example example{blank, blank};
    const at::NoGradGuard noGradients;
    const NanTrace trace;
    computeLosses(model, inputsOf(model, {&example, 1}, {}), {}, {});
    std::map<std::string, size_t> depths;
    for (const NanTrace::Visit& visit : trace.visits())
        depths.try_emplace(visit.layer, depths.size() + 1);
    return depths;
}

} // namespace

GradientReducer::GradientReducer(Collective& collective, const Family& model)
    : m_collective(&collective), m_depths(depthsOf(model)) {}

TrainedParameters::Layout GradientReducer::layoutFor(const NamedTensors& trained) const {
    return {m_depths, std::clamp(countValues(trained) / targetBucketCount, minBucketValues, maxBucketValues)};
}

void GradientReducer::attach(const TrainedParameters& parameters) {
    m_parameters = &parameters;
    for (size_t index = 0; index < parameters.buckets().size(); ++index)
        parameters.buckets()[index].parameters->setOnGradient([this, index] { onGradient(index); });
}

BatchShard GradientReducer::begin(size_t batchSize) {
    m_sent = 0;
    m_overlaps = false;
    m_unfilled.clear();
    for (const TrainedParameters::Bucket& bucket : m_parameters->buckets())
        m_unfilled.push_back(bucket.parameters->names().size());
    return BatchShard::of(batchSize, m_collective->rank(), m_collective->size());
}

// Every worker must send its buckets in the same order, whichever fills first.
void GradientReducer::onGradient(size_t bucket) {
    m_collective->requireAllAlive(); // Abort the backward pass early if a worker is lost.
    if (!m_overlaps)
        return;
    --m_unfilled[bucket];
    while (m_sent < m_unfilled.size() && m_unfilled[m_sent] == 0)
        sendNext();
}

void GradientReducer::sendNext() {
    const TrainedParameters::Bucket& bucket = m_parameters->buckets()[m_sent++];
    bucket.flush();
    m_collective->startAllReduce(bucket.parameters->gradients());
}

void GradientReducer::reduceRemaining() {
    m_overlaps = false;
    while (m_sent < m_unfilled.size())
        sendNext();
}

void GradientReducer::finish(std::vector<float>& scalars) {
    const auto forEachTensor = [&](const auto& visit) {
        for (const TrainedParameters::Bucket& bucket : m_parameters->buckets())
            for (size_t index = 0; index < bucket.parameters->names().size(); ++index)
                visit(*bucket.parameters, index);
    };
    std::vector<float> all = scalars;
    forEachTensor([&](const ParameterBucket& bucket, size_t index) { all.push_back(bucket.isReached(index) ? 1 : 0); });
    const at::Tensor sums = at::tensor(all);
    m_collective->startAllReduce(sums);
    m_collective->finish();

    const auto* sum = sums.const_data_ptr<float>();
    for (float& scalar : scalars)
        scalar = *sum++;
    forEachTensor([&](ParameterBucket& bucket, size_t index) {
        if (*sum++ > 0 && !bucket.isReached(index))
            bucket.markReached(index);
    });
}

} // namespace burnish
