#include "train/workers/gradient_reducer.h"

#include "nn/nan_trace.h"
#include "train/objective.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

namespace burnish {
namespace {

// A bucket must be large enough to amortise latency, yet the last one, which nothing overlaps, must be small.
constexpr int64_t minBucketValues = 1L << 18U;
constexpr int64_t maxBucketValues = 1L << 23U;
constexpr int64_t targetBucketCount = 8;
constexpr int64_t alignment = 16;

int64_t alignedNumel(const at::Tensor& tensor) {
    return (tensor.numel() + alignment - 1) / alignment * alignment;
}

std::map<std::string, size_t> depthsOf(const Family& model) {
    const int64_t side = 2 * model.info().sizeMultiple;
    const at::Tensor blank = at::zeros(model.info().latentShape({side, side}));
    const Example example{blank, blank};
    const at::NoGradGuard noGradients;
    const NanTrace trace;
    computeLosses(model, {&example, 1}, {});
    std::map<std::string, size_t> depths;
    for (const NanTrace::Visit& visit : trace.visits())
        depths.try_emplace(visit.layer, depths.size() + 1);
    return depths;
}

struct GradientHook final : torch::autograd::PostAccumulateGradHook {
    explicit GradientHook(std::function<void()> action) : onGradient(std::move(action)) {}
    void operator()(const at::Tensor& /*tensor*/) override { onGradient(); }

    std::function<void()> onGradient;
};

} // namespace

GradientReducer::GradientReducer(Collective& collective, const Family& model)
    : m_collective(&collective), m_depths(depthsOf(model)) {}

void GradientReducer::buildBuckets(const NamedTensors& trained) {
    unhook();
    m_slots.clear();
    m_buckets.clear();
    std::multimap<size_t, at::Tensor, std::greater<>> lastFirst; // A layer that never runs has depth 0.
    for (const auto& [name, tensor] : trained)
        lastFirst.emplace(m_depths[layerOf(name)], tensor);

    const int64_t bucketValues = std::clamp(countValues(trained) / targetBucketCount, minBucketValues, maxBucketValues);
    std::vector<at::Tensor> gathered;
    int64_t values = 0;
    for (const auto& [depth, tensor] : lastFirst) {
        if (values >= bucketValues) {
            addBucket(std::exchange(gathered, {}));
            values = 0;
        }
        gathered.push_back(tensor);
        values += tensor.numel();
    }
    addBucket(gathered);
    for (Slot& slot : m_slots)
        torch::autograd::impl::set_post_acc_grad_hooks(
            slot.tensor, std::make_unique<GradientHook>([this, &slot] { onGradientReady(slot); }));
}

void GradientReducer::addBucket(std::span<const at::Tensor> tensors) {
    int64_t totalValues = 0;
    for (const at::Tensor& tensor : tensors)
        totalValues += alignedNumel(tensor);
    const at::Tensor values = at::empty({totalValues}, tensors.front().options());
    int64_t used = 0;
    for (const at::Tensor& tensor : tensors) {
        m_slots.push_back({tensor, values.narrow(0, used, tensor.numel()).view(tensor.sizes()), m_buckets.size()});
        used += alignedNumel(tensor);
    }
    m_buckets.push_back({values});
}

void GradientReducer::unhook() {
    for (const Slot& slot : m_slots)
        torch::autograd::impl::set_post_acc_grad_hooks(slot.tensor, nullptr);
}

// Each .grad becomes a view of its bucket, so that autograd accumulates straight into the bucket.
BatchShard GradientReducer::begin(size_t batchSize) {
    m_sent = 0;
    m_overlaps = false;
    for (Bucket& bucket : m_buckets) {
        bucket.values.zero_();
        bucket.unfilled = 0;
    }
    for (Slot& slot : m_slots) {
        slot.tensor.mutable_grad() = slot.gradient;
        slot.reached = false;
        ++m_buckets[slot.bucket].unfilled;
    }
    return BatchShard::of(batchSize, m_collective->rank(), m_collective->size());
}

// Every worker must send its buckets in the same order, whichever fills first.
void GradientReducer::onGradientReady(Slot& slot) {
    m_collective->requireAllAlive(); // Abort the backward pass early if a worker is lost.
    slot.reached = true;
    if (!m_overlaps)
        return;
    --m_buckets[slot.bucket].unfilled;
    while (m_sent < m_buckets.size() && m_buckets[m_sent].unfilled == 0)
        m_collective->startAllReduce(m_buckets[m_sent++].values);
}

void GradientReducer::reduceRemaining() {
    while (m_sent < m_buckets.size())
        m_collective->startAllReduce(m_buckets[m_sent++].values);
}

void GradientReducer::finish(std::vector<float>& scalars) {
    std::vector<float> all = scalars;
    for (const Slot& slot : m_slots)
        all.push_back(slot.reached ? 1 : 0);
    const at::Tensor sums = at::tensor(all);
    m_collective->startAllReduce(sums);
    m_collective->finish();

    const auto* sum = sums.const_data_ptr<float>();
    for (float& scalar : scalars)
        scalar = *sum++;
    for (const Slot& slot : m_slots)
        if (*sum++ == 0)
            slot.tensor.mutable_grad().reset();
}

} // namespace burnish
